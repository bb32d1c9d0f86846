/* `fuzz_calibration SEED COUNT`, under the sanitizers: parses mutations of a valid calibration.
 * Each is in a buffer of exactly its length. One that is accepted must give finite angles. */
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "yawgate.h"

#pragma GCC diagnostic ignored "-Wunused-const-variable"
#include "yawgate_vectors.h"

enum { LENGTH = sizeof TEST_SITE - 1, MAX_MUTATIONS = 4, MAX_INSERTION = 64 };
static uint32_t state;

static size_t get_random(size_t limit) { /* xorshift32 */
    state ^= state << 13, state ^= state >> 17, state ^= state << 5;
    return state % limit;
}

/* Replaces a random span by a token, a random byte, or another part of the text. */
static size_t mutate(char *text, size_t length) {
    static const char *const tokens[] = {"",
                                         "\"",
                                         "\\",
                                         "{",
                                         "}",
                                         "[",
                                         "]",
                                         ",",
                                         ":",
                                         "-",
                                         ".",
                                         "0",
                                         "9",
                                         "e",
                                         "e-46",
                                         "e+39",
                                         " ",
                                         "null",
                                         "true",
                                         "NaN",
                                         "999999999999999999999999999999999999999999",
                                         "\"fov\": 180,"};
    const char byte = (char)get_random(256), *insertion = &byte;
    size_t count = 1;
    const size_t kind = get_random(4);
    if (kind == 0)
        count = get_random(MAX_INSERTION), insertion = &TEST_SITE[get_random(LENGTH - count)];
    if (kind >= 2) count = strlen(insertion = tokens[get_random(sizeof tokens / sizeof *tokens)]);
    const size_t start = get_random(length + 1), span = get_random(4);
    const size_t end = start + span < length ? start + span : length;
    memmove(text + start + count, text + end, length - end);
    memcpy(text + start, insertion, count);
    return start + count + length - end;
}

/* Returns whether the text was accepted. */
static int parse(const char *text, size_t length) {
    static const yawgate_calibration original = {.rotate = -1};
    yawgate_calibration site = original;
    char *copy = memcpy(malloc(length ? length : 1), text, length);
    const char *error = yawgate_parse_calibration(copy, length, &site);
    free(copy);
    if (error) {
        assert(*error && !memcmp(&site, &original, sizeof site));
        return 0;
    }
    assert(site.rotate >= 0 && site.rotate <= 270 && site.rotate % 90 == 0);
    assert(!site.fov || (site.projection > 0 && site.projection * site.fov < 180));
    for (int i = 0; i < 12; i++) assert(isfinite(site.to_door[i / 4][i % 4]));
    return 1;
}

int main(int argc, char **argv) {
    assert(argc == 3);
    state = (uint32_t)atoi(argv[1]);
    for (size_t length = 0; length < LENGTH - 1; length++) assert(!parse(TEST_SITE, length));
    int accepted_count = 0;
    for (int remaining = atoi(argv[2]); remaining; remaining--) {
        char text[LENGTH + MAX_MUTATIONS * MAX_INSERTION];
        size_t length = LENGTH;
        memcpy(text, TEST_SITE, length);
        for (size_t count = 1 + get_random(MAX_MUTATIONS); count; count--)
            length = mutate(text, length);
        accepted_count += parse(text, length);
    }
    return printf("%d\n", accepted_count) < 0;
}
