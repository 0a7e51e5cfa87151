/* Orders for blocks and for functions: graphs in, orders out. Nothing here knows about ELF or
 * instructions. Every order is a permutation of the nodes and depends on the graph alone. */
#pragma once
#include <stdint.h>

struct layout_node {
    uint32_t size;  /* in bytes; may be 0 */
    uint64_t count; /* a block's executions, or the instructions that a function executed */
};

/* A jump or a call. Edges may repeat or loop, and counts need not balance. */
struct layout_edge {
    uint32_t from, to;
    uint32_t offset; /* of a call within its function; not used for blocks */
    uint64_t count;
};

struct layout_graph {
    const struct layout_node *nodes;
    const struct layout_edge *edges;
    uint32_t node_count, edge_count;
};

/* Each fills `order` with `node_count` node indices, and may run on several threads at once. */

/* Node 0 stays first. */
void order_blocks_ext_tsp(const struct layout_graph *graph, uint32_t *order);

void order_functions_cdsort(const struct layout_graph *graph, uint32_t *order);
void order_functions_hfsort(const struct layout_graph *graph, uint32_t *order);
void order_functions_hfsort_plus(const struct layout_graph *graph, uint32_t *order);
