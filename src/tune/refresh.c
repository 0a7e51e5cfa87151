#include "tune/refresh.h"

#include "base/temporary.h"
#include "base/text.h"
#include "sets/hard_links.h"
#include "sets/install.h"
#include "sets/registry.h"
#include "sets/successor.h"
#include "tune/hazards.h"
#include "tune/rewrite_file.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct refresh {
    const struct refresh_request *request;
    struct bundle bundle;
    struct rewrite_settings settings;
    struct registry registry;
    char *scratch;
};

static bool names_address(struct name_lists lists)
{
    for (size_t i = 0; i < lists.count; i++)
        if (strncmp(lists.items[i], "0x", 2) == 0 || strstr(lists.items[i], ",0x"))
            return true;
    return false;
}

/* Functions are left out because rewriting them did harm, so that choice must not be lost. */
static bool check_selection(const struct refresh *r, const char *path, struct error *err)
{
    const struct rewrite_settings *s = &r->settings;
    return (!names_address(s->skip) && !names_address(s->only) && !s->has_function_limit) ||
           FAIL(err, path, "tune it again",
                "the bundle selects functions by address or by number, and those differ in each "
                "build");
}

/* The original is in the registry if a tuned file has taken its place. The caller frees the path.
 */
static char *original_at(const struct refresh *r, const char *path)
{
    const struct registry_entry *entry = registry_find(&r->registry, path);
    return entry && has_content(path, &entry->file.tuned)
               ? format_string("%s/original", entry->folder)
               : copy_string(path);
}

static bool may_keep_allocator(const struct refresh *r, const struct bundle_file *entry,
                               const char *path, const char *original)
{
    if (entry->allocator == ALLOCATOR_GLIBC)
        return false;
    struct hazards hazards = {0};
    find_hazards_of_program(original, &hazards);
    const char *hazard = hazards.for_any
                             ?: entry->allocator == ALLOCATOR_GLIBC_HUGE ? NULL
                                                                         : hazards.for_mimalloc;
    bool is_safe = !hazard;
    if (hazard)
        tell_warning(r->request->listener, "%s no longer gets %s, as %s", path,
                     ALLOCATOR_NAMES[entry->allocator], hazard);
    hazards_free(&hazards);
    return is_safe;
}

static void describe_new_file(struct bundle_file *entry, const char *path,
                              const struct optimize_report *report)
{
    string_vector_free(&entry->file.names);
    find_hard_links(path, &entry->file.names);
    entry->optimized_percent =
        percent(report->optimized_instructions, report->profiled_instructions);
    entry->unmeasured_functions = (double)report->unmeasured_functions;
    entry->visible_percent = percent(report->coverage.bounded_size, report->coverage.code_size);
}

/* Changes the entry only if it succeeds. */
static bool optimize_again(struct refresh *r, size_t index, struct refreshed_file *file,
                           struct error *err)
{
    struct bundle_file *entry = &r->bundle.files.items[index];
    char *original = original_at(r, file->path),
         *output = format_string("%s/%zu", r->scratch, index);
    const char *profile = entry->profile_path;
    struct profile_request profiles = {{.items = &profile, .count = 1},
                                       .training.allows_stale = true};
    struct rewrite_settings settings = r->settings;
    if (may_keep_allocator(r, entry, file->path, original))
        settings.allocator_path = entry->allocator_path;
    struct optimize_report report = {0};
    struct fingerprint before;
    tell_step(r->request->listener, "optimizing %s", file->path);
    bool ok = fingerprint_file(original, &before, err) &&
              (fingerprints_match(&before, &entry->file.original) ||
               check_selection(r, file->path, err)) &&
              optimize_file(original, &profiles, output, &settings, &report, NULL, err) &&
              (has_content(original, &before) ||
               FAIL(err, file->path, "run the command again", "it changed while hone was at work"));
    if (ok) {
        describe_new_file(entry, file->path, &report);
        entry->file.original = before;
        file->match = report.match;
        free(entry->tuned_path);
        entry->tuned_path = copy_string(output);
    }
    if (ok && !settings.allocator_path)
        entry->allocator = ALLOCATOR_GLIBC;
    optimize_report_free(&report);
    free(original);
    free(output);
    return ok;
}

static struct refreshed_file refresh_file(struct refresh *r, size_t index)
{
    const struct bundle_file *entry = &r->bundle.files.items[index];
    struct refreshed_file file = {copy_string(tuned_file_path(&entry->file)),
                                  .outcome = REFRESH_DONE};
    struct stat status;
    if (lstat(file.path, &status) != 0 || !S_ISREG(status.st_mode)) {
        char *successor = find_successor(&r->bundle, entry);
        if (!successor) {
            file.outcome = REFRESH_MISSING;
            return file;
        }
        file.former_path = file.path;
        file.path = successor;
    } else if (is_current(state_of_file(&entry->file)) &&
               has_content(entry->tuned_path, &entry->file.tuned)) {
        file.outcome = REFRESH_CURRENT;
        return file;
    }
    struct error why;
    if (!optimize_again(r, index, &file, &why)) {
        tell_error(r->request->listener, &why);
        file.outcome = REFRESH_FAILED;
    }
    return file;
}

/* The measured speed-up was that of the earlier files. */
static bool write_bundle(struct refresh *r, struct error *err)
{
    free(r->bundle.measure);
    r->bundle.measure = NULL;
    free(r->bundle.hone_version);
    r->bundle.hone_version = copy_string(HONE_VERSION);
    return bundle_write(&r->bundle, err);
}

static bool has_outdated_file(const struct bundle *bundle)
{
    for (size_t i = 0; i < bundle->files.count; i++) {
        const struct bundle_file *entry = &bundle->files.items[i];
        if (!is_current(state_of_file(&entry->file)) ||
            !has_content(entry->tuned_path, &entry->file.tuned))
            return true;
    }
    return false;
}

static bool check_rewritable(const char *folder, struct error *err)
{
    bool ok = bundle_check_destination(folder, err);
    if (!ok && strstr(err->remedy, "-o"))
        snprintf(err->remedy, sizeof err->remedy,
                 "refresh a copy of the bundle that is a plain folder with no other files");
    return ok;
}

static bool refresh_files(struct refresh *r, refreshed_vector *files, struct error *err)
{
    if (has_outdated_file(&r->bundle) &&
        !(check_rewritable(r->bundle.folder, err) && (r->scratch = temporary_folder(err))))
        return false;
    bool has_changed = false;
    for (size_t i = 0; i < r->bundle.files.count; i++) {
        struct refreshed_file file = refresh_file(r, i);
        VECTOR_PUSH(files, file);
        has_changed |= file.outcome == REFRESH_DONE;
    }
    return !has_changed || write_bundle(r, err);
}

static void note_installed(const struct refresh *r, refreshed_vector *files)
{
    bool needs_root = false;
    struct registry system = {0};
    if (geteuid() != 0)
        registry_read(&system, true, &(struct error){0});
    for (size_t i = 0; i < files->count; i++) {
        struct refreshed_file *file = &files->items[i];
        file->is_installed = state_of_file(&r->bundle.files.items[i].file) == FILE_TUNED;
        needs_root |= !file->is_installed && file->outcome <= REFRESH_DONE &&
                      registry_find(&system, file->former_path ?: file->path);
    }
    if (needs_root)
        tell_note(
            r->request->listener,
            "root has installed earlier tuned files; run the command with sudo to replace them");
    registry_close(&system);
}

bool refresh_bundle(const struct refresh_request *request, refreshed_vector *files,
                    struct error *err)
{
    struct refresh r = {.request = request};
    bool ok = bundle_read(&r.bundle, request->folder, err) &&
              request->parse_options(&r.bundle, &r.settings, err) &&
              registry_read(&r.registry, geteuid() == 0, err);
    r.settings.ignores_unmatched_names = r.bundle.files.count > 1;
    r.settings.debug_output = DEBUG_NAMED_BY_BUILD_ID;
    ok = ok && refresh_files(&r, files, err) &&
         reinstall_bundle(request->folder, request->kept_name, request->listener, err);
    if (ok)
        note_installed(&r, files);
    if (r.scratch)
        temporary_remove(r.scratch);
    free(r.scratch);
    registry_close(&r.registry);
    bundle_free(&r.bundle);
    return ok;
}

void refreshed_files_free(refreshed_vector *files)
{
    for (size_t i = 0; i < files->count; i++) {
        free(files->items[i].path);
        free(files->items[i].former_path);
    }
    VECTOR_FREE(files);
}
