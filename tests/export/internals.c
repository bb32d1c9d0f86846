/* Exposes parts of the library, so that Python can be given exactly the same inputs. */
#include "yawgate.c"

void run_pose(const uint8_t *crop, outputs *out) {
    inference_context context = {.engine = NULL};
    run_pose_network(&context, crop, out);
}

void run_verifier(const uint8_t *crop, outputs *out) {
#if USES_VERIFIER
    inference_context context = {.engine = NULL};
    run_verifier_network(&context, crop, out);
#else
    (void)crop, (void)out;
#endif
}

void run_proposal(const uint8_t *pixels, int rows, int columns, float *cells) {
    static float work[YAWGATE_MAX_CELLS * YAWGATE_MAX_CELLS * YAWGATE_FLOATS_PER_CELL];
    static int16_t quantized[YAWGATE_MAX_CELLS * YAWGATE_MAX_CELLS * YAWGATE_QUANTIZED_PER_CELL];
    inference_context context = {.engine = NULL};
    const float *output = run_proposal_network(&context, pixels, rows, columns, work, quantized);
    memcpy(cells, output, (size_t)(rows * columns * CELL_OUTPUTS) * sizeof *cells);
}

/* Gives the gate one head with the id 1, or none, in place of the tracker's. */
int yawgate_door_observe(yawgate_door *door, const yawgate_head *head, double time,
                         const yawgate_event **events) {
    track_list *tracks = &door->scene.pool.tracks;
    tracks->count = 1, tracks->items[0] = door->scene.pool.storage, tracks->items[0]->id = 1;
    if (head) door->heads[0] = (yawgate_tracked_head){1, 0, 0, *head};
    door->gate.events.count = 0;
    update_gate(&door->gate, door->heads, head != NULL, tracks, time);
    return finish_events(door, events);
}
