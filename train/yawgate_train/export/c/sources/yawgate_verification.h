/* Part of yawgate.c: turns proposals into distinct heads, as in Python's detection/verification.py
 * and estimator.py. */

/* The log-odds that one prediction is of a head. */
static float compute_head_logit(float score, float spread) {
    return logit(score) - YAWGATE_SPREAD_WEIGHT * logf(spread / YAWGATE_REFERENCE_SPREAD_DEG);
}

static float get_head_logit(const prediction *p) { return compute_head_logit(p->score, p->spread); }

/* A proposal after box refinement. `logit` is the sum of `prior` and the head logit. */
typedef struct {
    float logit, prior;
    const prediction *head;
} candidate;

static int overlaps(square a, square b) {
    return compute_overlap(to_box(a), to_box(b)) >= YAWGATE_MAX_OVERLAP;
}

static NO_INLINE int is_distinct(square box, const square *known, int known_count,
                                 const prediction *others, int other_count) {
    for (int i = 0; i < known_count; i++)
        if (overlaps(box, known[i])) return 0;
    for (int i = 0; i < other_count; i++)
        if (overlaps(box, others[i].box)) return 0;
    return 1;
}

/* The weighted logit of the best proposal on the head at `box`. */
static float compute_proposal_prior(square box, const proposal *proposals, int count) {
    float best = -INFINITY;
    for (int i = 0; i < count; i++)
        if (is_same_head(proposals[i].box, box)) best = maximum(best, proposals[i].logit);
    return YAWGATE_PROPOSAL_WEIGHT * (isinf(best) ? YAWGATE_MIN_PROPOSAL_LOGIT : best);
}

/* Refines the boxes of `proposals` into `refined`. Writes those that remain, best first. */
static int find_candidates(inference_context *context, const proposal *proposals, int count,
                           const square *known, int known_count, float min_size,
                           prediction *refined, candidate *candidates) {
    square boxes[MAX_CANDIDATES];
    int box_count = 0, candidate_count = 0;
    min_size *= YAWGATE_SIZE_TOLERANCE;
    for (int i = 0; i < count; i++)
        if (proposals[i].box.size >= YAWGATE_SIZE_TOLERANCE * min_size &&
            !is_known_head(proposals[i].box, known, known_count))
            boxes[box_count++] = proposals[i].box;
    box_count = refine_boxes(context, boxes, box_count, YAWGATE_HOPELESS_SCORE, refined);
    for (const prediction *head = refined; head < refined + box_count; head++) {
        if (head->box.size < min_size) continue;
        const float prior = compute_proposal_prior(head->box, proposals, count);
        const float total = prior + get_head_logit(head);
        int i = candidate_count++;
        for (; i > 0 && candidates[i - 1].logit < total; i--) candidates[i] = candidates[i - 1];
        candidates[i] = (candidate){total, prior, head};
    }
    return candidate_count;
}

/* Writes the candidate's head after a second opinion, and returns its total logit. */
static float score_candidate(inference_context *context, const candidate *c, prediction *head) {
#if USES_VERIFIER
    const float x = get_center_x(c->head->box);
    const float side_distance = minimum(x, (float)context->image.width - x);
    if (side_distance >= YAWGATE_MIN_SIDE_DISTANCE * c->head->box.size) {
        static const crop_geometry geometry = YAWGATE_VERIFIER_CROP;
        uint8_t crop[YAWGATE_VERIFIER_CROP_SIZE];
        outputs out;
        *head = *c->head;
        extract_crop(&context->image, &geometry, to_box(head->box), crop);
        run_verifier_network(context, crop, &out);
        head->box = apply_correction(head->box, out.correction);
        return YAWGATE_CANDIDATE_WEIGHT * c->logit + YAWGATE_VERIFIER_WEIGHT * out.logit[0] +
               YAWGATE_VERIFIER_BIAS;
    }
#endif
    *head = predict_augmented(context, c->head->box);
    return (c->logit + c->prior + get_head_logit(head)) / 2;
}

/* Writes the heads that up to MAX_CANDIDATES `proposals` lead to, each with the score of its total
 * logit, and returns the count. Heads at the `known` boxes, or under `min_size`, are omitted. */
static NO_INLINE int verify_proposals(inference_context *context, const proposal *proposals,
                                      int count, const square *known, int known_count,
                                      float min_size, prediction *heads) {
    const float min_logit = logit(YAWGATE_FOUND_SCORE);
    const float recoverable =
        USES_VERIFIER ? YAWGATE_VERIFIER_RECOVERABLE_LOGIT : YAWGATE_RECOVERABLE_LOGIT;
    prediction refined[MAX_CANDIDATES];
    candidate candidates[MAX_CANDIDATES];
    square rejected[MAX_CANDIDATES];
    int head_count = 0, rejected_count = 0;
    count = find_candidates(context, proposals, count, known, known_count, min_size, refined,
                            candidates);
    for (const candidate *c = candidates;
         c < candidates + count && c->logit >= min_logit - recoverable; c++) {
        if (!is_distinct(c->head->box, known, known_count, heads, head_count) ||
            is_known_head(c->head->box, rejected, rejected_count))
            continue;
        prediction head;
        const float total = score_candidate(context, c, &head);
        head.score = sigmoid(total);
        if (total >= min_logit && is_distinct(head.box, known, known_count, heads, head_count))
            heads[head_count++] = head;
        else
            rejected[rejected_count++] = head.box;
    }
    return head_count;
}

static void sort_by_prominence(prediction *heads, int count) {
    for (int sorted = 1; sorted < count; sorted++) {
        const prediction head = heads[sorted];
        int i = sorted;
        for (; i > 0 && heads[i - 1].box.size * heads[i - 1].score < head.box.size * head.score;
             i--)
            heads[i] = heads[i - 1];
        heads[i] = head;
    }
}

/* Writes the heads of a still image, most prominent first, and returns the count. */
static int find_heads(inference_context *context, float min_size, prediction *heads) {
    const float width = (float)context->image.width, height = (float)context->image.height;
    const float side = minimum(width, height);
    if (side < min_size) return 0;
    proposal proposals[MAX_PROPOSALS];
    int count = propose(context, get_bounds(&context->image), min_size, proposals);
    count = verify_proposals(context, proposals, count, NULL, 0, min_size, heads);
    if (!count) { /* a close-up gives the proposal network no context */
        const proposal whole = {YAWGATE_CLOSE_UP_LOGIT,
                                square_from_center(width / 2, height / 2, side)};
        count = verify_proposals(context, &whole, 1, NULL, 0, min_size, heads);
    }
    /* On a large head, the model's own noise limits the angles. */
    for (prediction *head = heads; head < heads + count; head++)
        if (head->box.size >= YAWGATE_MIN_AVERAGED_SIZE) {
            prediction jittered[COUNT_OF(jitters)];
            prediction refined = predict_augmented(context, head->box);
            refined.score = head->score;
            *head =
                average_pose(refined, jittered, predict_jittered(context, refined.box, jittered));
        }
    sort_by_prominence(heads, count);
    return count;
}
