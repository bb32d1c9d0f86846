/* Part of yawgate.c: the parts of the frame in which heads count, as in Python's
 * tracking/regions.py. */

typedef struct {
    yawgate_box boxes[YAWGATE_DOOR_MAX_REGIONS];
    int count;
} region_list;

typedef struct {
    region_list watched, ignored;
} regions;

/* False unless each box is over a pixel wide and high, and intersects `bounds`. */
static int copy_regions(region_list *list, const yawgate_box *boxes, int count,
                        yawgate_box bounds) {
    if (count < 0 || count > YAWGATE_DOOR_MAX_REGIONS || (count && !boxes)) return 0;
    for (list->count = 0; list->count < count; list->count++) {
        const yawgate_box box = list->boxes[list->count] = boxes[list->count];
        if (!is_valid_box(box) || minimum(box.w, box.h) <= 1 ||
            !(compute_intersection(box, bounds) > 0))
            return 0;
    }
    return 1;
}

static NO_INLINE int contains_center(const region_list *list, square head) {
    const float x = get_center_x(head), y = get_center_y(head);
    for (const yawgate_box *box = list->boxes; box < list->boxes + list->count; box++)
        if (box->x <= x && x <= box->x + box->w && box->y <= y && y <= box->y + box->h) return 1;
    return 0;
}

static int is_included(const regions *r, square head) {
    return (!r->watched.count || contains_center(&r->watched, head)) &&
           !contains_center(&r->ignored, head);
}
