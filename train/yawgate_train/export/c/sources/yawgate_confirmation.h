/* Part of yawgate.c: a sequential test that a tentative track is on a head, as in Python's
 * tracking/confirmation.py. */

typedef struct {
    float log_odds, margin;
    square origin;
} confirmation;

static confirmation create_confirmation(const prediction *head) {
    const float log_odds = logit(head->score) - logit(YAWGATE_FOUND_SCORE);
    return (confirmation){log_odds, YAWGATE_STATIONARY_MARGIN, head->box};
}

static int is_confirmed(const confirmation *test) {
    return test->log_odds >= YAWGATE_CONFIRMED_LOG_ODDS;
}

/* The proposal network's prior for `box`. */
static float compute_context_logit(inference_context *context, square box) {
    const square region =
        square_from_center(get_center_x(box), get_center_y(box), YAWGATE_CONTEXT_SIZE * box.size);
    proposal proposals[MAX_PROPOSALS];
    const int count =
        propose(context, to_box(region), YAWGATE_MIN_CONTEXT_HEAD_SIZE * box.size, proposals);
    return compute_proposal_prior(box, proposals, count);
}

static void update_confirmation(confirmation *test, inference_context *context,
                                const prediction *head, double elapsed) {
    if (compute_distance(test->origin, head->box) > YAWGATE_MIN_TRAVEL)
        test->margin = YAWGATE_MOVING_MARGIN;
    const float evidence = get_head_logit(head) + compute_context_logit(context, head->box) -
                           logit(YAWGATE_FOUND_SCORE) - test->margin;
    const float weight = minimum(1, (float)(elapsed / YAWGATE_INDEPENDENT_INTERVAL_S));
    test->log_odds = maximum(YAWGATE_MIN_LOG_ODDS, test->log_odds + weight * evidence);
}
