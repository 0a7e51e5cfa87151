/* Gradient descent with momentum on the logarithms of the edges' counts. Each step is divided by
 * the curvature along its own variable. The balance of the blocks is enforced more and more, so
 * that each count first moves to its own evidence. */
#include "rewrite/counts/sample_fit.h"

#include <math.h>

enum { STEPS = 40, STIFFENING_STEPS = 25 };
static const float MOMENTUM = 0.75F, LEAST_CURVATURE = 0.02F, LEAST_LOG_COUNT = -20;

/* The inverse variances of the logarithms of a block's imbalance and of an edge's odds. */
static const float STIFFNESS = 8, PRIOR_PRECISION = 0.28F;

/* The shape of the distribution. It is low, as instructions of one kind differ widely in cost. An
 * instruction with far more samples than expected misses the cache, and counts for less. */
static const float SHAPE = 0.5F, OUTLIER = 8;

static const float UNLIKELY_ENTRY_GRADIENT = 0.3F;

/* For the first guess: what a block without samples is given, and the cost of a block's head. */
static const float PSEUDO_SAMPLES = 0.3F, USUAL_HEAD_COST = 3;

/* The first and second derivative of the loss by a logarithm. */
struct slope {
    float gradient, curvature;
};

/* Sums over the edges of a block, and the slopes by those sums. */
struct block_state {
    float in, out, head[HEAD_LENGTH], log_odds, out_degree;
    struct slope by_in, by_out, by_head[HEAD_LENGTH];
};

static struct observation sum_of_block(const struct sample_fit *fit, const struct fit_block *block)
{
    struct observation sum = {USUAL_HEAD_COST, block->head_samples[0] + block->head_samples[1], 1};
    for (uint32_t i = 0; i < block->observation_count; i++) {
        const struct observation *seen = &fit->observations.items[block->first_observation + i];
        sum.cost += seen->cost * seen->length;
        sum.samples += seen->samples * seen->length;
    }
    return sum;
}

static void guess(struct sample_fit *fit)
{
    struct fit_block *blocks = fit->blocks.items;
    float samples = 0, cost = 0;
    for (size_t i = 0; i < fit->blocks.count; i++) {
        struct observation sum = sum_of_block(fit, &blocks[i]);
        samples += sum.samples;
        cost += sum.cost;
    }
    for (size_t i = 0; i < fit->blocks.count; i++) {
        struct observation sum = sum_of_block(fit, &blocks[i]);
        float at_average = samples / cost * sum.cost;
        blocks[i].count = (sum.samples + PSEUDO_SAMPLES * MINIMUM(at_average, 1)) / sum.cost;
    }
    for (size_t i = 0; i < fit->edges.count; i++) {
        struct fit_edge *edge = &fit->edges.items[i];
        float from = blocks[edge->from == FIT_OUTSIDE ? edge->to : edge->from].count;
        float to = edge->to == FIT_OUTSIDE ? from : blocks[edge->to].count;
        edge->log_count = fmaxf(logf(from * to) / 2 + MINIMUM(edge->prior, 0), LEAST_LOG_COUNT);
    }
}

static float head_cost(const struct sample_fit *fit, const struct fit_edge *edge, unsigned place)
{
    if (place + 1 < HEAD_LENGTH || edge->misprediction_cost == 0)
        return edge->cost[place];
    float likelihood = edge->count / fit->states.items[edge->from].out;
    return edge->cost[place] + edge->misprediction_cost * (1 - likelihood);
}

static void add_up(struct sample_fit *fit)
{
    VECTOR_RESET(&fit->states, fit->blocks.count);
    for (size_t i = 0; i < fit->edges.count; i++) {
        struct fit_edge *edge = &fit->edges.items[i];
        edge->count = expf(edge->log_count);
        if (edge->from == FIT_OUTSIDE)
            continue;
        struct block_state *from = &fit->states.items[edge->from];
        from->out += edge->count;
        from->log_odds += edge->log_count - edge->prior;
        from->out_degree++;
    }
    for (size_t i = 0; i < fit->edges.count; i++) {
        const struct fit_edge *edge = &fit->edges.items[i];
        if (edge->to == FIT_OUTSIDE)
            continue;
        struct block_state *to = &fit->states.items[edge->to];
        to->in += edge->count;
        for (unsigned place = 0; place < HEAD_LENGTH; place++)
            to->head[place] += edge->count * head_cost(fit, edge, place);
    }
}

static void observe(struct slope *slope, float expected, float samples, float length)
{
    float excess = (samples - expected) / (SHAPE + expected);
    float trust = excess > 0 ? 1 / (1 + excess / OUTLIER) : 1;
    slope->gradient -= length * SHAPE * excess * trust;
    slope->curvature +=
        length * SHAPE / (SHAPE + expected) * MAXIMUM(expected, samples * trust / 2);
}

static void weigh_block(const struct sample_fit *fit, const struct fit_block *block,
                        struct block_state *state, float stiffness)
{
    if (state->in == 0)
        return;
    for (unsigned place = 0; place < HEAD_LENGTH; place++)
        observe(&state->by_head[place], state->head[place], block->head_samples[place], 1);
    for (uint32_t i = 0; i < block->observation_count; i++) {
        const struct observation *seen = &fit->observations.items[block->first_observation + i];
        observe(&state->by_in, state->in * seen->cost, seen->samples, seen->length);
    }
    if (state->in * block->callee_cost > block->callee_samples)
        observe(&state->by_in, state->in * block->callee_cost, block->callee_samples, 2);
    if (state->out == 0)
        return;
    float imbalance = stiffness * logf(state->in / state->out);
    state->by_in.gradient += imbalance;
    state->by_in.curvature += stiffness;
    state->by_out = (struct slope){-imbalance, stiffness};
}

static void add_slope(struct slope *sum, struct slope slope, float share)
{
    sum->gradient += slope.gradient * share;
    sum->curvature += slope.curvature * share;
}

static void move_edge(const struct sample_fit *fit, struct fit_edge *edge)
{
    struct slope slope = {0, LEAST_CURVATURE};
    if (edge->from != FIT_OUTSIDE) {
        const struct block_state *from = &fit->states.items[edge->from];
        float off_prior = edge->log_count - edge->prior - from->log_odds / from->out_degree;
        add_slope(&slope, from->by_out, edge->count / from->out);
        add_slope(&slope, (struct slope){off_prior, 1}, PRIOR_PRECISION);
    } else if (edge->prior < 0) {
        slope.gradient += UNLIKELY_ENTRY_GRADIENT;
    }
    if (edge->to != FIT_OUTSIDE) {
        const struct block_state *to = &fit->states.items[edge->to];
        add_slope(&slope, to->by_in, edge->count / to->in);
        for (unsigned place = 0; place < HEAD_LENGTH; place++)
            if (to->head[place] > 0)
                add_slope(&slope, to->by_head[place],
                          edge->count * head_cost(fit, edge, place) / to->head[place]);
    }
    float step = MOMENTUM * edge->velocity - slope.gradient / slope.curvature;
    edge->velocity = step > 1 ? 1 : step > -1 ? step : -1;
    edge->log_count = MAXIMUM(edge->log_count + edge->velocity, LEAST_LOG_COUNT);
}

void fit_counts(struct sample_fit *fit)
{
    guess(fit);
    add_up(fit);
    for (unsigned step = 1; step <= STEPS; step++) {
        float stiffness = STIFFNESS * (float)MINIMUM(step, STIFFENING_STEPS) / STIFFENING_STEPS;
        for (size_t i = 0; i < fit->blocks.count; i++)
            weigh_block(fit, &fit->blocks.items[i], &fit->states.items[i], stiffness);
        for (size_t i = 0; i < fit->edges.count; i++)
            move_edge(fit, &fit->edges.items[i]);
        add_up(fit);
    }
    for (size_t i = 0; i < fit->blocks.count; i++)
        fit->blocks.items[i].count = fit->states.items[i].out;
}

void sample_fit_free(struct sample_fit *fit)
{
    VECTOR_FREE(&fit->blocks);
    VECTOR_FREE(&fit->edges);
    VECTOR_FREE(&fit->observations);
    VECTOR_FREE(&fit->states);
}
