#include "tune/bolt_profile.h"

#include "base/output.h"
#include "elf/sections.h"
#include "tune/original.h"

/* Sets `*original` if the binary is hone's output. The caller frees it. */
static bool find_profiled_binary(const struct bolt_profile_request *request, char **original,
                                 struct error *err)
{
    const char *path = request->binary;
    struct file file = {0};
    struct image image;
    bool ok = file_open(&file, path, err) && image_parse(&image, path, file.data, file.size, err) &&
              (!image_section(&image, ".note.bolt_bat") ||
               FAIL(err, path, "convert the recording with BOLT's perf2bolt; hone reads the result",
                    "BOLT has optimized it, and hone does not read BOLT's address translation"));
    if (ok && image_section(&image, SECTION_CODE)) {
        *original = request->original ? copy_string(request->original) : find_original(path);
        ok =
            *original ||
            FAIL(
                err, path, "name that file with --original",
                "it is hone's output, and its original is not in its folder or in the current one");
    }
    file_close(&file);
    return ok;
}

bool write_bolt_profile(const struct bolt_profile_request *request,
                        struct bolt_profile_report *report, const struct listener *listener,
                        struct error *err)
{
    char *original = NULL;
    struct file file = {0};
    struct binary binary = {0};
    struct edge_profile profile = {0};
    struct training_settings settings = request->profiles->training;
    const_string_vector old_binaries = {0};
    protect_profiles(&request->profiles->paths);
    bool ok = find_profiled_binary(request, &original, err) &&
              (!request->outputs.fdata_path || output_check(request->outputs.fdata_path, err));
    for (size_t i = 0; i < COUNT_OF(request->outputs.yaml_paths); i++)
        ok = ok &&
             (!request->outputs.yaml_paths[i] || output_check(request->outputs.yaml_paths[i], err));
    if (original)
        VECTOR_PUSH(&old_binaries, request->binary);
    VECTOR_APPEND(&old_binaries, settings.old_binaries.items, settings.old_binaries.count);
    settings.old_binaries = old_binaries;
    ok = ok && file_open(&file, original ?: request->binary, err) &&
         binary_open(&binary, file.path, file.data, file.size, err) &&
         read_training_data(&binary, &request->profiles->paths, &settings, &profile,
                            &(struct match_report){0}, listener, err) &&
         write_for_bolt(&request->outputs, &binary, &profile, report, err);
    tell_progress_end(listener);
    edge_profile_free(&profile);
    binary_close(&binary);
    file_close(&file);
    VECTOR_FREE(&old_binaries);
    free(original);
    return ok;
}
