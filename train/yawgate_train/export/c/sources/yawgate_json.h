/* Part of yawgate.c: as much of a JSON parser as a calibration needs.
 * The C library's number parsers would depend on the locale, and on a terminating NUL. */

/* A position in JSON text. After the first error, `index` stays past the end. */
typedef struct {
    const char *text;
    size_t index, length;
} cursor;

static char peek(const cursor *c) { return c->index < c->length ? c->text[c->index] : '\0'; }
static int is_digit(char character) { return character >= '0' && character <= '9'; }
static void invalidate(cursor *c) { c->index = c->length + 1; }

static void skip_whitespace(cursor *c) {
    while (peek(c) == ' ' || peek(c) == '\n' || peek(c) == '\r' || peek(c) == '\t') c->index++;
}

/* Advances over `token` if it comes next. */
static int accept_token(cursor *c, const char *token) {
    skip_whitespace(c);
    cursor ahead = *c;
    for (; *token; token++, ahead.index++)
        if (peek(&ahead) != *token) return 0;
    *c = ahead;
    return 1;
}

static int accept_string(cursor *c, const char *text) {
    cursor ahead = *c;
    if (!accept_token(&ahead, "\"")) return 0;
    for (; *text; text++, ahead.index++)
        if (peek(&ahead) != *text) return 0;
    if (peek(&ahead) != '"') return 0;
    c->index = ahead.index + 1;
    return 1;
}

static void expect_token(cursor *c, const char *token) {
    if (!accept_token(c, token)) invalidate(c);
}

static void skip_string(cursor *c) {
    expect_token(c, "\"");
    while (peek(c) && peek(c) != '"') c->index += peek(c) == '\\' ? 2 : 1;
    expect_token(c, "\"");
}

static void skip_value(cursor *c) {
    for (size_t depth = 0; peek(c) && (depth || (peek(c) != ',' && peek(c) != '}'));) {
        if (peek(c) == '{' || peek(c) == '[') depth++;
        if (peek(c) == '}' || peek(c) == ']') depth--;
        if (peek(c) == '"')
            skip_string(c);
        else
            c->index++;
    }
}

/* The value of `key` in the outermost object. Invalid if that is incomplete, or lacks the key. */
static cursor find_field(cursor c, const char *key) {
    cursor value = c;
    invalidate(&value);
    expect_token(&c, "{");
    do {
        const int matches = accept_string(&c, key);
        if (!matches) skip_string(&c);
        expect_token(&c, ":");
        if (matches) value = c;
        skip_value(&c);
    } while (accept_token(&c, ","));
    expect_token(&c, "}");
    skip_whitespace(&c);
    if (c.index != c.length) invalidate(&value);
    return value;
}

static float parse_digits(cursor *c) {
    float value = is_digit(peek(c)) ? 0 : NAN;
    while (is_digit(peek(c))) value = 10 * value + (float)(c->text[c->index++] - '0');
    return value;
}

/* NaN for anything but a number within the limit, so that every later comparison fails. */
static float parse_number(cursor *c) {
    const float sign = accept_token(c, "-") ? -1.0f : 1.0f;
    float value = parse_digits(c), fraction = 0;
    if (accept_token(c, "."))
        for (float unit = 0.1f; is_digit(peek(c)); unit /= 10)
            fraction += unit * (float)(c->text[c->index++] - '0');
    value += fraction;
    if (accept_token(c, "e") || accept_token(c, "E")) {
        const int is_negative = !accept_token(c, "+") && accept_token(c, "-");
        value *= powf(10, is_negative ? -parse_digits(c) : parse_digits(c));
    }
    skip_whitespace(c);
    const int is_complete = peek(c) == ',' || peek(c) == ']' || peek(c) == '}';
    return is_complete && value < YAWGATE_CALIBRATION_MAX_MAGNITUDE ? sign * value : NAN;
}

static float parse_number_field(cursor file, const char *key) {
    cursor value = find_field(file, key);
    return parse_number(&value);
}

/* False unless an array of exactly `count` numbers comes next. */
static int parse_numbers(cursor *c, int count, float *values) {
    for (int i = 0; i < count; i++)
        if (!accept_token(c, i ? "," : "[") || isnan(values[i] = parse_number(c))) return 0;
    return accept_token(c, "]");
}
