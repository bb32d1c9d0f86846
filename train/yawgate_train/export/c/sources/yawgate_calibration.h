/* Part of yawgate.c: the door's angles and a site.json, as in Python's calibration/calibration.py
 * and lens.py. */

const yawgate_calibration yawgate_built_in = YAWGATE_BUILT_IN;

/* Rotates a nose vector (toward the camera, right, up) to how the frame's center would see it. */
static void rotate_to_axis(const view *v, const yawgate_calibration *lens, square box,
                           float nose[3]) {
    const float half_width = (float)v->width / 2;
    const float x = get_center_x(box) / half_width - 1;
    const float y = ((float)v->height / 2 - get_center_y(box)) / half_width;
    const float radius = hypotf(x, y) + 1e-9f; /* avoids 0 / 0 at the center */
    const float edge = tanf(lens->projection * lens->fov / 2 / DEGREES);
    const float angle = atanf(radius * edge) / lens->projection;
    const float cosine = cosf(angle), scale = sinf(angle) / radius;
    const float radial = (x * nose[1] + y * nose[2]) * scale;
    const float shift = (nose[0] + radial / (1 + cosine)) * scale;
    nose[0] = cosine * nose[0] + radial, nose[1] -= x * shift, nose[2] -= y * shift;
}

static yawgate_head to_head(const view *v, const yawgate_calibration *calibration,
                            const prediction *p) {
    float nose[3] = {p->point[0], p->point[1], sinf(p->pitch / DEGREES)}, door[3];
    if (calibration->fov > 0) rotate_to_axis(v, calibration, p->box, nose);
    for (int i = 0; i < 3; i++) {
        const float *row = calibration->to_door[i];
        door[i] = row[0] * nose[0] + row[1] * nose[1] + row[2] * nose[2] + row[3];
    }
    return (yawgate_head){.yaw = p->yaw,
                          .pitch = p->pitch,
                          .roll = p->roll,
                          .spread = p->spread,
                          .score = p->score,
                          .door_yaw = compute_angle(door[0], door[1]),
                          .door_pitch = asinf(clamp(door[2], -1, 1)) * DEGREES,
                          .pose_class = p->pose_class,
                          .box = to_frame(v, to_box(p->box))};
}

static int is_compatible_model(cursor model) {
    static const char *const checksums[] = YAWGATE_COMPATIBLE_CHECKSUMS;
    for (int i = 0; i < COUNT_OF(checksums); i++)
        if (accept_string(&model, checksums[i])) return 1;
    return accept_token(&model, "null");
}

static int parse_orientation(cursor file, yawgate_calibration *parsed) {
    cursor mirror = find_field(file, "mirror");
    const float degrees = parse_number_field(file, "rotate");
    if (degrees != 0 && degrees != 90 && degrees != 180 && degrees != 270) return 0;
    parsed->rotate = (int)degrees;
    parsed->mirror = accept_token(&mirror, "true");
    return parsed->mirror || accept_token(&mirror, "false");
}

static int parse_lens(cursor file, yawgate_calibration *parsed) {
    const float rounding = 1.000001f; /* a value at its limit is valid in Python's doubles */
    const float fov = parsed->fov = parse_number_field(file, "fov");
    const float projection = parsed->projection = parse_number_field(file, "projection");
    return fov >= YAWGATE_MIN_FOV_DEG && fov <= YAWGATE_MAX_FOV_DEG &&
           projection >= YAWGATE_MIN_PROJECTION && projection <= 1 &&
           projection * fov <= YAWGATE_MAX_PROJECTED_FOV_DEG * rounding;
}

static int parse_mapping(cursor file, float to_door[3][4]) {
    cursor up_field = find_field(file, "up"), center_field = find_field(file, "center");
    cursor rows = find_field(file, "to_circle");
    float up[3], center[2], matrix[2][2];
    if (!(parse_numbers(&up_field, 3, up) && parse_numbers(&center_field, 2, center) &&
          accept_token(&rows, "[") && parse_numbers(&rows, 2, matrix[0]) &&
          accept_token(&rows, ",") && parse_numbers(&rows, 2, matrix[1]) &&
          accept_token(&rows, "]")))
        return 0;
    /* A nod moves the nose along the vertical, so that component is removed first. */
    for (int i = 0; i < 2; i++) {
        const float *row = matrix[i], vertical = row[0] * up[0] + row[1] * up[1];
        for (int k = 0; k < 3; k++) to_door[i][k] = (k < 2 ? row[k] : 0) - vertical * up[k];
        to_door[i][3] = -(row[0] * center[0] + row[1] * center[1]);
    }
    for (int k = 0; k < 4; k++) to_door[2][k] = k < 3 ? up[k] : 0;
    const float length = sqrtf(up[0] * up[0] + up[1] * up[1] + up[2] * up[2]);
    const float determinant = matrix[0][0] * matrix[1][1] - matrix[0][1] * matrix[1][0];
    return fabsf(length - 1) <= YAWGATE_CALIBRATION_UNIT_TOLERANCE &&
           determinant >= YAWGATE_CALIBRATION_MIN_DETERMINANT;
}

const char *yawgate_parse_calibration(const char *json, size_t length,
                                      yawgate_calibration *calibration) {
    if (!json || !calibration) return "json or calibration is a null pointer";
    if (length > 1 && (!memcmp(json, "\xFF\xFE", 2) || !memcmp(json, "\xFE\xFF", 2)))
        return "the file is UTF-16; save it as UTF-8";
    cursor file = {json, 0, length && !json[length - 1] ? length - 1 : length};
    accept_token(&file, "\xEF\xBB\xBF"); /* the byte order mark of Windows editors */
    cursor format = find_field(file, "format");
    const float version = parse_number_field(file, "format_version");
    yawgate_calibration parsed = {0};
    if (!accept_string(&format, YAWGATE_CALIBRATION_FORMAT))
        return "not a yawgate calibration, or its JSON is invalid";
    if (isnan(version)) return "damaged: format_version must be a number";
    if (version > YAWGATE_CALIBRATION_FORMAT_VERSION)
        return "this build does not read its format_version; upgrade yawgate and export again";
    if (!parse_orientation(file, &parsed))
        return "damaged: mirror must be true or false, and rotate a quarter turn";
    if (!parse_mapping(file, parsed.to_door)) return "damaged: its numbers describe no camera";
    if (version > 1 && !parse_lens(file, &parsed))
        return "damaged: fov or projection is not a number within its range";
    if (!is_compatible_model(find_field(file, "model")))
        return "made with another model; export that model, or run yawgate calibrate again";
    if (!YAWGATE_HAS_PITCH) return "this model gives no pitch, which door_yaw needs in C";
    *calibration = parsed;
    return NULL;
}
