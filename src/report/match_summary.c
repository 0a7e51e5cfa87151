#include "report/match_summary.h"

#include "base/text.h"
#include "merge/training_data.h"

static struct match_shares in_percent(const struct match_shares *shares)
{
    double unit = (shares->exact + shares->loose + shares->unmatched) / 100;
    return (struct match_shares){shares->exact / unit, shares->loose / unit,
                                 shares->unmatched / unit};
}

void match_report_json(const struct match_report *match, struct json *json)
{
    if (match->functions == 0)
        return;
    struct match_shares shares = in_percent(&match->executed);
    json_begin_object(json, "stale");
    json_double(json, "exact_percent", shares.exact);
    json_double(json, "loose_percent", shares.loose);
    json_double(json, "unmatched_percent", shares.unmatched);
    json_double(json, "matched_code_percent", 100 * matched_share(&match->code));
    json_unsigned(json, "functions", match->functions);
    json_unsigned(json, "matched_functions", match->matched_functions);
    json_bool(json, "should_train_again", is_worn_out(match));
    json_end_object(json);
}

void match_report_text(const struct match_report *match, struct buffer *out)
{
    if (match->functions == 0)
        return;
    struct match_shares shares = in_percent(&match->executed);
    buffer_printf(out,
                  "The stale profile matched %.1f%% exactly, %.1f%% loosely and %.1f%% not at all; "
                  "%s of its %s function%s found.\n",
                  shares.exact, shares.loose, shares.unmatched,
                  grouped(match->matched_functions).text, grouped(match->functions).text,
                  match->functions == 1 ? " was" : "s were");
    if (is_worn_out(match))
        buffer_text(out, "So much has changed that training again would pay.\n");
}
