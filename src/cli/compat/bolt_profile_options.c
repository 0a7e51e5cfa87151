#include "base/text.h"
#include "cli/compat/bolt.h"
#include "cli/console.h"
#include "tune/bolt_profile.h"

static const char *const FORMATS[] = {"fdata", "yaml", NULL};
enum { FORMAT_FDATA, FORMAT_YAML };

static struct profile_request profiles;
static const char *yaml_path, *original, *trace;
static int format;
static bool wants_samples, reads_spe;

const struct option bolt_profile_options[] = {
    {"perfdata", 'p', "FILE", "a perf.data file; may repeat", .list = &profiles.paths},
    {"data", 'b', "PROFILE", "fdata, YAML, or anything else that `hone optimize` takes; may repeat",
     .list = &profiles.paths},
    {"data2", .list = &profiles.paths},
    {"pa", .help = "the profile is pre-aggregated text",
     .flag = &profiles.training.is_preaggregated},
    {"ba", .help = "write samples, even if there are branch records; also -nl",
     .flag = &wants_samples},
    {"basic-events", .flag = &wants_samples},
    {"nl", .flag = &wants_samples},
    {"pid", 0, "N", "use only this process's samples", .list = &profiles.training.processes},
    {"ignore-build-id", .help = "know the recorded binary by its name",
     .flag = &profiles.training.ignores_build_ids},
    {"infer-stale-profile", .help = "match a profile of an earlier build",
     .flag = &profiles.training.allows_stale},
    {"old-binary", 0, "FILE", "that build, unless the profile is YAML or has signatures",
     .list = &profiles.training.old_binaries},
    {"original", 0, "FILE", "if BINARY is hone's output, the file that it was made from",
     .text = &original},
    {"w", 0, "FILE", "also write the profile as YAML", .text = &yaml_path},
    {"profile-format", 0, "FORMAT", "of a profile that goes to OUT", .choice = &format,
     .choices = FORMATS},
    {"itrace", .text = &trace},
    {"spe", .flag = &reads_spe},
    {0},
};

const char *bolt_find_profile_mistake(void)
{
    if (trace || reads_spe)
        return "hone decodes no hardware trace; turn it into branch records with `perf inject "
               "--itrace`, and drop --itrace and --spe";
    return yaml_path && profiles.paths.count == 0 ? "-w needs a profile" : NULL;
}

const struct profile_request *bolt_profiles(void)
{
    return &profiles;
}

/* Optimizing ignores -ba, because branch records serve it better. */
bool bolt_write_profile(const char *binary, const char *output, struct buffer *result,
                        struct error *err)
{
    if (!output && !yaml_path)
        return true;
    struct profile_request read = profiles;
    read.training.wants_samples = wants_samples;
    struct bolt_profile_request request = {binary, original, &read, {.yaml_paths = {yaml_path}}};
    *(format == FORMAT_YAML ? &request.outputs.yaml_paths[1] : &request.outputs.fdata_path) =
        output;
    struct bolt_profile_report report;
    if (!write_bolt_profile(&request, &report, &console, err))
        return false;
    if (output && report.has_samples && !wants_samples)
        print_note("the profile has no branch records, so its samples are written, as with -ba");
    if (!yaml_path || strcmp(yaml_path, "-") != 0)
        buffer_printf(result, "Wrote the %s of %s function%s.\n",
                      report.has_samples ? "samples" : "branches", grouped(report.functions).text,
                      plural(report.functions));
    return true;
}
