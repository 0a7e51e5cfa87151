#include "merge/bolt_output.h"

#include "dwarf/symbolizer.h"
#include "merge/fdata_job.h"
#include "rewrite/counts/bolt/export.h"

bool write_for_bolt(const struct bolt_outputs *outputs, const struct binary *binary,
                    struct edge_profile *profile, struct bolt_profile_report *report,
                    struct error *err)
{
    struct cursor note = image_build_id(&binary->image);
    struct build_id id = build_id_make(note.data, note.size);
    struct build_id_text id_text = build_id_text(&id);
    char *event =
        format_string("%.*s", (int)strcspn(profile->event ?: "", " ,\t\n"), profile->event ?: "");
    struct yaml_profile yaml = {binary->image.path, id.size ? id_text.text : NULL, .event = event};
    struct fdata fdata = {0};
    export_for_bolt(binary, profile, &yaml, &fdata);
    fdata_add_heading(&fdata, (struct fdata_heading){yaml.has_samples, .event = event, .path = ""});
    *report = (struct bolt_profile_report){yaml.functions.count, yaml.has_samples};
    bool ok = !outputs->fdata_path || write_fdata_file(&fdata, outputs->fdata_path, err);
    for (size_t i = 0; i < COUNT_OF(outputs->yaml_paths); i++)
        ok = ok && (!outputs->yaml_paths[i] || write_yaml_file(&yaml, outputs->yaml_paths[i], err));
    fdata_free(&fdata);
    yaml_profile_free(&yaml);
    free(event);
    return ok;
}
