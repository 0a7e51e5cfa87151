#include "process/preload.h"

#include "base/memory.h"
#include "base/path.h"

#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

static void prepend_to_variable(const char *name, const char *value)
{
    const char *others = getenv(name) ?: "";
    char *list = format_string("%s%s%s", value, *others ? ":" : "", others);
    setenv(name, list, 1);
    free(list);
}

bool preload_library(const char *path, struct error *err)
{
    if (strpbrk(path, ": "))
        return FAIL(err, path, "install hone in another folder",
                    "LD_PRELOAD cannot take a path with a space or a colon");
    prepend_to_variable("LD_PRELOAD", path);
    /* A shared ASan runtime otherwise ends the program unless it is the first library. */
    prepend_to_variable("ASAN_OPTIONS", "verify_asan_link_order=0");
    return true;
}

struct elf_facts {
    GElf_Ehdr header;
    bool is_elf, has_loader, has_musl_loader;
};

static struct elf_facts read_facts(const char *path)
{
    struct elf_facts facts = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return facts;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    facts.is_elf = elf && gelf_getehdr(elf, &facts.header);
    GElf_Phdr segment;
    for (int i = 0; facts.is_elf && gelf_getphdr(elf, i, &segment); i++) {
        char loader[256] = {0};
        if (segment.p_type != PT_INTERP)
            continue;
        facts.has_loader = true;
        facts.has_musl_loader = pread(fd, loader, sizeof loader - 1, (off_t)segment.p_offset) > 0 &&
                                strstr(loader, "ld-musl");
    }
    elf_end(elf);
    close(fd);
    return facts;
}

static bool gains_privileges(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 &&
           ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
            (status.st_mode & S_ISGID && status.st_gid != getgid()) ||
            (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0));
}

void explain_missing_preload(const char *program, const char *library, struct error *err)
{
    char *path = find_program(program) ?: copy_string(program);
    struct elf_facts facts = read_facts(path), own = read_facts(library);
    const char *cause = "it ended first, or the library could not open the profile";
    const char *remedy = "see the command's own messages";
    if (facts.is_elf && (facts.header.e_machine != own.header.e_machine ||
                         facts.header.e_ident[EI_CLASS] != own.header.e_ident[EI_CLASS])) {
        cause = "it is built for another architecture";
        remedy = "build it for this machine";
    } else if (facts.is_elf && !facts.has_loader) {
        cause = "a static program takes no preloaded library";
        remedy = "link it dynamically";
    } else if (facts.has_musl_loader) {
        cause = "it uses musl, and the library needs glibc";
        remedy = "link it with glibc";
    } else if (facts.is_elf && gains_privileges(path)) {
        cause = "a program that is setuid, setgid or has capabilities takes no preloaded library";
        remedy = "profile a copy without those privileges";
    }
    error_set(err, program, remedy, "no process started the heap profiler: %s", cause);
    free(path);
}
