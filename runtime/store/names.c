/* Giving files their names, and taking them away, while other processes try the same. */
#include "store.h"
#include "system.h"
#include "text.h"

enum { NAME_ATTEMPTS = 10000, LINK_DEPTH_LIMIT = 8, RENAMING_LIMIT = 4 };

/* Starts `other` with the folder of `path`, slash included. */
static struct text folder_of(struct store *store)
{
    size_t length = 0;
    for (size_t i = 0; store->path[i]; i++)
        if (store->path[i] == '/')
            length = i + 1;
    struct text folder = text_make(store->other, sizeof store->other);
    for (size_t i = 0; i < length; i++)
        text_char(&folder, store->path[i]);
    text_string(&folder, length ? "" : "./");
    return folder;
}

static int make_folders(struct store *store)
{
    struct text folder = folder_of(store);
    int error = 0;
    for (size_t i = 1; i < folder.length; i++) {
        if (folder.data[i] != '/')
            continue;
        folder.data[i] = '\0';
        int result = (int)SYSTEM_CALL(CALL_MKDIRAT, CURRENT_FOLDER, folder.data,
                                      store->folder_mode ? store->folder_mode : 0777);
        folder.data[i] = '/';
        if (result != -ERROR_NO_FILE) /* which only follows from an earlier failure */
            error = result == -ERROR_EXISTS ? 0 : result;
    }
    return error;
}

/* Never replaces `to`. */
static int move_file(const char *from, const char *to)
{
    enum { NO_REPLACING = 1 };
    long result =
        SYSTEM_CALL(CALL_RENAMEAT2, CURRENT_FOLDER, from, CURRENT_FOLDER, to, NO_REPLACING);
    if (result == 0 || result == -ERROR_EXISTS)
        return (int)result;
    result = SYSTEM_CALL(CALL_LINKAT, CURRENT_FOLDER, from, CURRENT_FOLDER, to);
    return result < 0 ? (int)result : system_unlink(from);
}

/* A kill leaves nothing behind. Needs O_TMPFILE and /proc. */
static int create_unnamed(struct store *store, store_fill *fill, const void *context)
{
    enum { FOLLOW_LINK = 0x400 };
    int fd = system_open(folder_of(store).data, OPEN_READ_WRITE | OPEN_UNNAMED);
    if (fd == -ERROR_NO_FILE) {
        int error = make_folders(store);
        if (error)
            return error;
        fd = system_open(store->other, OPEN_READ_WRITE | OPEN_UNNAMED);
    }
    if (fd < 0)
        return -ERROR_UNSUPPORTED;
    int error = fill(context, fd);
    if (!error) {
        struct text link = text_make(store->other, sizeof store->other);
        text_string(&link, "/proc/self/fd/");
        text_decimal(&link, (uint64_t)fd);
        error = (int)SYSTEM_CALL(CALL_LINKAT, CURRENT_FOLDER, link.data, CURRENT_FOLDER,
                                 store->path, FOLLOW_LINK);
        if (error && error != -ERROR_EXISTS)
            error = -ERROR_UNSUPPORTED;
    }
    system_close(fd);
    return error;
}

/* A kill leaves a name with a leading dot, which merging passes over. */
static int create_hidden(struct store *store, store_fill *fill, const void *context)
{
    int fd = -ERROR_EXISTS;
    for (unsigned n = 0; fd == -ERROR_EXISTS && n < NAME_ATTEMPTS; n++) {
        struct text name = folder_of(store);
        text_string(&name, ".hone-");
        text_decimal(&name, system_process_id());
        text_char(&name, '-');
        text_decimal(&name, n);
        fd =
            name.overflowed ? -ERROR_LONG_NAME : system_open(name.data, OPEN_READ_WRITE | OPEN_NEW);
    }
    if (fd < 0)
        return fd;
    int error = fill(context, fd);
    system_close(fd);
    if (!error)
        error = move_file(store->other, store->path);
    if (error)
        system_unlink(store->other);
    return error;
}

/* If `path` is a symbolic link, makes it the link's target. */
static bool follow_link(struct store *store)
{
    struct text target = folder_of(store);
    char *rest = target.data + target.length;
    long room = (long)(target.capacity - target.length - 1);
    long length = SYSTEM_CALL(CALL_READLINKAT, CURRENT_FOLDER, store->path, rest, room);
    if (length <= 0 || length == room)
        return false;
    rest[length] = '\0';
    struct text path = text_make(store->path, sizeof store->path);
    text_string(&path, rest[0] == '/' ? rest : target.data);
    return true;
}

/* Looks before opening, as opening a pipe or a device has effects of its own. */
static int open_regular(const char *path)
{
    enum { TYPE = 0170000, REGULAR = 0100000, FOLDER = 0040000 };
    struct system_status status;
    status.mode = 0;
    int error = (int)SYSTEM_CALL(CALL_FSTATAT, CURRENT_FOLDER, path, &status);
    if (error)
        return error;
    if ((status.mode & TYPE) != REGULAR)
        return (status.mode & TYPE) == FOLDER ? -ERROR_IS_FOLDER : -ERROR_NOT_REGULAR;
    return system_open(path, OPEN_READ_WRITE);
}

/* Whether `path` exists and is closed to this user, and readers will look through its whole folder.
 * A name without %m or %p is read by that name, so a file beside it would be overlooked. */
static bool needs_own_name(const struct store *store, int error)
{
    struct system_status status;
    return (error == -ERROR_ACCESS || error == -ERROR_NOT_PERMITTED) &&
           (store->pooled || store->pid_count) &&
           SYSTEM_CALL(CALL_FSTATAT, CURRENT_FOLDER, store->path, &status) == 0;
}

/* Puts the user id before the extension of `path`, so that a pattern such as *.hraw still matches.
 */
static bool add_user_to_name(struct store *store)
{
    const char *extension = NULL;
    for (const char *c = store->path + 1; *c; c++) {
        if (*c == '/')
            extension = NULL;
        else if (*c == '.' && c[-1] != '/')
            extension = c;
    }
    struct text name = text_make(store->other, sizeof store->other);
    for (const char *c = store->path; *c && c != extension; c++)
        text_char(&name, *c);
    text_string(&name, "-u");
    text_decimal(&name, (uint64_t)SYSTEM_CALL(CALL_GETEUID));
    text_string(&name, extension ? extension : "");
    if (name.overflowed)
        return false;
    struct text path = text_make(store->path, sizeof store->path);
    text_string(&path, name.data);
    return true;
}

int store_open(struct store *store, store_fill *fill, const void *context)
{
    for (unsigned attempt = 0, renamings = 0; attempt < NAME_ATTEMPTS; attempt++) {
        int fd = open_regular(store->path);
        if (needs_own_name(store, fd) && renamings++ < RENAMING_LIMIT && add_user_to_name(store))
            continue;
        if (fd != -ERROR_NO_FILE)
            return fd;
        if (attempt < LINK_DEPTH_LIMIT && follow_link(store))
            continue;
        int error = create_unnamed(store, fill, context);
        if (error == -ERROR_UNSUPPORTED)
            error = create_hidden(store, fill, context);
        if (error && error != -ERROR_EXISTS)
            return error;
    }
    return -ERROR_BUSY;
}

bool store_names_file(const struct store *store, int fd)
{
    struct system_status opened, named;
    named.device = named.inode = 0;
    return system_status(fd, &opened) == 0 &&
           SYSTEM_CALL(CALL_FSTATAT, CURRENT_FOLDER, store->path, &named) == 0 &&
           opened.device == named.device && opened.inode == named.inode;
}

int store_remove(struct store *store)
{
    for (unsigned depth = 0; depth < LINK_DEPTH_LIMIT && follow_link(store);)
        depth++;
    return system_unlink(store->path);
}

/* Whoever holds this byte may rename the file. Without it, a process that was slow to act would
 * move the good file that has taken the name since. */
static const uint64_t RENAMER = (uint64_t)1 << 62;

/* Leaves PATH.NAME in `other`. False if it is too long. */
static bool join_name(struct store *store, const char *name)
{
    struct text joined = text_make(store->other, sizeof store->other);
    text_string(&joined, store->path);
    text_char(&joined, '.');
    text_string(&joined, name);
    return !joined.overflowed;
}

int store_add_name_to_file(struct store *store, int fd, const char *name)
{
    int error = store_lock(fd, RENAMER, 1);
    if (error)
        return error == -ERROR_BUSY ? 0 : error;
    if (store_names_file(store, fd))
        error = join_name(store, name) ? move_file(store->path, store->other) : -ERROR_LONG_NAME;
    store_unlock(fd, RENAMER, 1);
    return error;
}

bool store_add_name_to_path(struct store *store, const char *name, bool must_exist)
{
    struct system_status status;
    if (!join_name(store, name) ||
        (must_exist && SYSTEM_CALL(CALL_FSTATAT, CURRENT_FOLDER, store->other, &status) != 0))
        return false;
    struct text path = text_make(store->path, sizeof store->path);
    text_string(&path, store->other);
    return true;
}

int store_set_aside(struct store *store, int fd, const char *problem)
{
    int error = store_lock(fd, RENAMER, 1);
    if (error)
        return error == -ERROR_BUSY ? 0 : error;
    if (store_names_file(store, fd)) {
        error = -ERROR_EXISTS;
        for (unsigned n = 1; error == -ERROR_EXISTS && n < NAME_ATTEMPTS; n++) {
            struct text name = text_make(store->other, sizeof store->other);
            text_string(&name, store->path);
            text_string(&name, ".aside-");
            text_decimal(&name, n);
            error = name.overflowed ? -ERROR_LONG_NAME : move_file(store->path, name.data);
        }
        if (!error)
            store_warn(store, problem, 0, "it was moved to ", store->other);
    }
    store_unlock(fd, RENAMER, 1);
    return error;
}

bool store_pause(unsigned *attempts)
{
    enum { QUICK_ATTEMPTS = 20, ALL_ATTEMPTS = 1000 };
    long time[2] = {0, *attempts < QUICK_ATTEMPTS ? 50000 : 3000000};
    if (++*attempts > ALL_ATTEMPTS)
        return false;
    SYSTEM_CALL(CALL_NANOSLEEP, time);
    return true;
}
