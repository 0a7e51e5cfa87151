#include "sets/tuned_file.h"

#include "sets/durable.h"

#include <limits.h>

enum { DOCUMENT_SIZE_LIMIT = 16 << 20 };

void tuned_file_free(struct tuned_file *file)
{
    string_vector_free(&file->names);
}

const char *member_string(const cJSON *object, const char *key)
{
    return cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, key));
}

double member_number(const cJSON *object, const char *key)
{
    return cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(object, key));
}

static void add_fingerprint(cJSON *parent, const char *key, const struct fingerprint *fingerprint)
{
    cJSON *object = cJSON_AddObjectToObject(parent, key);
    cJSON_AddNumberToObject(object, "size", (double)fingerprint->size);
    cJSON_AddStringToObject(object, "xxh128", fingerprint->content.text);
    cJSON_AddStringToObject(object, "stamp", fingerprint->stamp.text);
}

void tuned_file_to_json(const struct tuned_file *file, cJSON *object)
{
    cJSON_AddStringToObject(object, "path", tuned_file_path(file));
    cJSON *links = cJSON_AddArrayToObject(object, "links");
    for (size_t i = 1; i < file->names.count; i++)
        cJSON_AddItemToArray(links, cJSON_CreateString(file->names.items[i]));
    add_fingerprint(object, "original", &file->original);
    add_fingerprint(object, "tuned", &file->tuned);
}

static bool read_digest(const char *text, struct digest *digest)
{
    if (!text || strspn(text, "0123456789abcdef") != DIGEST_LENGTH || text[DIGEST_LENGTH])
        return false;
    memcpy(digest->text, text, sizeof digest->text);
    return true;
}

static bool read_fingerprint(const cJSON *parent, const char *key, struct fingerprint *fingerprint)
{
    const cJSON *object = cJSON_GetObjectItemCaseSensitive(parent, key);
    double size = member_number(object, "size");
    if (!(size >= 0 && size < 0x1p53))
        return false;
    fingerprint->size = (uint64_t)size;
    read_digest(member_string(object, "stamp"), &fingerprint->stamp); /* only a cache */
    return read_digest(member_string(object, "xxh128"), &fingerprint->content);
}

static bool add_name(struct tuned_file *file, const char *path)
{
    if (!path || path[0] != '/' || strlen(path) >= PATH_MAX)
        return false;
    VECTOR_PUSH(&file->names, copy_string(path));
    return true;
}

const char *tuned_file_from_json(struct tuned_file *file, const cJSON *object)
{
    *file = (struct tuned_file){0};
    if (!add_name(file, member_string(object, "path")))
        return "path";
    const cJSON *links = cJSON_GetObjectItemCaseSensitive(object, "links");
    for (const cJSON *link = links ? links->child : NULL; link; link = link->next)
        if (!add_name(file, cJSON_GetStringValue(link)))
            return "links";
    if (!read_fingerprint(object, "original", &file->original))
        return "original";
    return read_fingerprint(object, "tuned", &file->tuned) ? NULL : "tuned";
}

static void *allocate_for_json(size_t size)
{
    return reallocate(NULL, size, 1);
}

cJSON *document_new(const char *format, unsigned version)
{
    /* cJSON would otherwise leave a member out when memory runs short. */
    cJSON_InitHooks(&(cJSON_Hooks){allocate_for_json, free});
    cJSON *document = cJSON_CreateObject();
    cJSON_AddStringToObject(document, "format", format);
    cJSON_AddNumberToObject(document, "version", version);
    return document;
}

cJSON *document_parse(const struct file *file, const char *format, unsigned newest,
                      const char *remedy, struct error *err)
{
    if (file->size > DOCUMENT_SIZE_LIMIT) {
        error_set(err, file->path, remedy, "it is larger than the limit of %d MiB",
                  DOCUMENT_SIZE_LIMIT >> 20);
        return NULL;
    }
    const char *text = (const char *)file->data, *end = text;
    cJSON *document = cJSON_ParseWithLengthOpts(text, file->size, &end, false);
    double version = member_number(document, "version");
    if (!document)
        error_set(err, file->path, remedy, "its JSON is cut or malformed at byte %td", end - text);
    else if (strcmp(member_string(document, "format") ?: "", format) != 0 || !(version >= 1))
        error_set(err, file->path, remedy, "it lacks the format \"%s\" or a version", format);
    else if (version > newest)
        error_set(err, file->path, "upgrade hone",
                  "it has version %g, and this hone reads up to %u", version, newest);
    else
        return document;
    cJSON_Delete(document);
    return NULL;
}

bool document_write(cJSON *document, const char *path, unsigned mode, struct error *err)
{
    char *text = cJSON_Print(document);
    bool ok = write_durably(path, text, mode, err);
    free(text);
    cJSON_Delete(document);
    return ok;
}
