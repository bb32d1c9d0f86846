/* Part of yawgate.c: detects heads at the tracks' boxes, and where the frame has changed, as in
 * Python's tracking/detector.py. */

enum { UNSEARCHED = -255 }; /* a gray level that differs from every real one */

typedef struct {
    int16_t searched_image[MAX_GRID_CELLS];
    double body_search_time, retry_time, full_frame_time;
    int full_frame_count;
} detector;

static void init_detector(detector *d, const background_model *background) {
    for (int i = 0; i < MAX_GRID_CELLS; i++) d->searched_image[i] = background->image[i];
    d->body_search_time = d->retry_time = d->full_frame_time = NEVER;
    d->full_frame_count = 0;
}

/* Writes the heads at the predicted boxes of the `searched` tracks, other than the `known` ones. */
static NO_INLINE int follow_tracks(const background_model *background, inference_context *context,
                                   const track_list *searched, const box_list *known, double time,
                                   detection *detections) {
    prediction heads[TRACK_CAPACITY];
    box_list moved = {.count = 0};
    int count = 0, kept_count = 0;
    for (int i = 0; i < searched->count; i++) {
        const square box = predict_box(searched->items[i], time);
        const prediction head = predict(context, box);
        const float min_score =
            searched->items[i]->is_lost ? YAWGATE_EXPECTED_SCORE : YAWGATE_HOPELESS_SCORE;
        if (!(head.score >= min_score && is_in_frame(&context->image, head.box))) continue;
        if (compute_distance(box, head.box) > 2 * YAWGATE_BOX_TOLERANCE)
            append_box(&moved, head.box);
        else
            heads[count++] = head;
    }
    count += refine_boxes(context, moved.boxes, moved.count, YAWGATE_HOPELESS_SCORE, heads + count);
    for (const prediction *head = heads; head < heads + count; head++) {
        const int is_head = head->score >= YAWGATE_SURE_SCORE ||
                            (head->score >= YAWGATE_KEEP_SCORE &&
                             compute_coverage(background, head->box, background->foreground) >
                                 YAWGATE_MIN_COVERAGE);
        if (is_head && !is_known_head(head->box, known->boxes, known->count))
            init_detection(&detections[kept_count++], &context->image, head);
    }
    return kept_count;
}

static int is_full_frame_due(detector *d, double time) {
    static const double delays[] = YAWGATE_FULL_FRAME_DELAYS_S;
    const int count = d->full_frame_count;
    /* Flashing lights restart the scene often, so even the first search keeps its distance. */
    if (count == COUNT_OF(delays) || time - d->full_frame_time < delays[count ? count : 1])
        return 0;
    d->full_frame_time = time, d->full_frame_count++;
    return 1;
}

/* Whether the cells of `mask` that are not `excluded` are enough for a head of `size`. */
static int can_hold_head(const background_model *background, const uint8_t *mask,
                         const uint8_t *excluded, float size) {
    const float min_cells = YAWGATE_MIN_CHANGED_AREA * squared(size / background->cell_size);
    return (float)count_mask_cells(background, mask, excluded) >=
           maximum(min_cells, YAWGATE_MIN_CHANGED_CELLS);
}

static NO_INLINE int propose_around(detector *d, const background_model *background,
                                    inference_context *context, const uint8_t *cells,
                                    float min_size, proposal *proposals) {
    for (int i = 0; i < get_cell_count(background); i++)
        if (cells[i]) d->searched_image[i] = background->image[i];
    const yawgate_box box = compute_bounding_box(background, cells);
    const float margin = min_size; /* the network needs all of a head, and some context */
    const yawgate_box region = {box.x - margin, box.y - margin, box.w + 2 * margin,
                                box.h + 2 * margin};
    return propose(context, region, min_size, proposals);
}

static int propose_blob_tops(const background_model *background, proposal *proposals) {
    foreground_blob blobs[GRID_SIDE];
    const int count = clamp_int(find_blobs(background, blobs), 0, YAWGATE_MAX_BLOBS);
    for (int i = 0; i < count; i++) proposals[i] = (proposal){YAWGATE_BLOB_LOGIT, blobs[i].head};
    return count;
}

/* The smallest head to search for in front of the `known` heads' bodies. */
static float get_min_occluder_size(const box_list *known, float min_size) {
    float smallest = known->count ? INFINITY : min_size;
    for (int i = 0; i < known->count; i++) smallest = minimum(smallest, known->boxes[i].size);
    /* The finest pyramid level is most of the cost, and larger heads do not need it. */
    return maximum(minimum(smallest, 2 * min_size),
                   maximum(YAWGATE_MIN_OCCLUDER_SIZE * smallest, min_size));
}

static int propose_in_changes(detector *d, const background_model *background,
                              inference_context *context, double time, const box_list *known,
                              const uint8_t *people, float min_size, proposal *proposals) {
    const int is_body_search_due =
        people && (known->count != 1 || time - d->body_search_time >= YAWGATE_LONE_BODY_INTERVAL_S);
    if (!is_body_search_due && !can_hold_head(background, background->foreground, people, min_size))
        return 0;
    const int is_retry = time - d->retry_time >= YAWGATE_RETRY_INTERVAL_S;
    if (is_retry) d->retry_time = time;
    uint8_t changed[MAX_GRID_CELLS], unexplained[MAX_GRID_CELLS], on_bodies[MAX_GRID_CELLS];
    for (int i = 0; i < get_cell_count(background); i++) {
        const int is_person = people && people[i];
        changed[i] =
            background->foreground[i] &&
            (is_different(background->image[i], d->searched_image[i]) || (is_retry && !is_person));
        unexplained[i] = changed[i] && !is_person, on_bodies[i] = changed[i] && is_person;
    }
    int count = 0, kept_count = 0;
    if (can_hold_head(background, unexplained, NULL, min_size)) {
        count = propose_around(d, background, context, unexplained, min_size, proposals);
        /* Projections cannot separate people who overlap. */
        if (!people) count += propose_blob_tops(background, proposals + count);
    }
    if (is_body_search_due) {
        d->body_search_time = time;
        for (int i = 0; i < known->count; i++)
            fill_mask(background, on_bodies, to_box(known->boxes[i]), 0);
        if (can_hold_head(background, on_bodies, NULL, min_size))
            count += propose_around(d, background, context, on_bodies,
                                    get_min_occluder_size(known, min_size), proposals + count);
    }
    for (int i = 0; i < count; i++)
        if (compute_coverage(background, proposals[i].box, changed) > YAWGATE_MIN_COVERAGE)
            proposals[kept_count++] = proposals[i];
    return kept_count;
}

/* Writes up to MAX_CANDIDATES proposals that are not on the `known` heads, and returns the count.
 */
static int propose_new_heads(detector *d, const background_model *background,
                             inference_context *context, double time, const box_list *known,
                             const uint8_t *people, float min_size, proposal *proposals) {
    for (int i = 0; i < known->count; i++) { /* what is behind a head has not been searched */
        const cell_range cells = to_cells(background, to_box(known->boxes[i]));
        for (int y = cells.top; y < cells.bottom; y++)
            for (int x = cells.left; x < cells.right; x++)
                d->searched_image[y * background->columns + x] = UNSEARCHED;
    }
    const int count =
        is_full_frame_due(d, time)
            ? propose(context, get_bounds(&context->image), min_size, proposals)
            : propose_in_changes(d, background, context, time, known, people, min_size, proposals);
    int kept_count = 0;
    for (int i = 0; i < count; i++) {
        if (is_distinct(proposals[i].box, known->boxes, known->count, NULL, 0))
            proposals[kept_count++] = proposals[i];
    }
    return kept_count;
}
