// What clang calls after -optimize-hot-cold-new, and helpers to see where a block lies.
#pragma once
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <new>

enum class __hot_cold_t : uint8_t {};
constexpr __hot_cold_t COLD{1}, NOT_COLD{128}, HOT{254};

void *operator new(size_t, __hot_cold_t);
void *operator new[](size_t, __hot_cold_t);
void *operator new(size_t, const std::nothrow_t &, __hot_cold_t) noexcept;
void *operator new[](size_t, const std::nothrow_t &, __hot_cold_t) noexcept;
void *operator new(size_t, std::align_val_t, __hot_cold_t);
void *operator new[](size_t, std::align_val_t, __hot_cold_t);
void *operator new(size_t, std::align_val_t, const std::nothrow_t &, __hot_cold_t) noexcept;
void *operator new[](size_t, std::align_val_t, const std::nothrow_t &, __hot_cold_t) noexcept;

struct SizedBlock {
    void *block;
    size_t size;
};
extern "C" SizedBlock __size_returning_new_hot_cold(size_t, __hot_cold_t);
extern "C" SizedBlock __size_returning_new_aligned_hot_cold(size_t, std::align_val_t, __hot_cold_t);

#define CHECK(condition)                                                           \
    do {                                                                           \
        if (!(condition)) {                                                        \
            fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition); \
            _Exit(1);                                                              \
        }                                                                          \
    } while (0)

// By mimalloc's own account. The cold arena is its only one.
inline bool is_cold(const void *block)
{
    static auto area = (char *(*)(int, size_t *))dlsym(RTLD_DEFAULT, "mi_arena_area");
    size_t size = 0;
    char *start = area ? area(1, &size) : nullptr;
    return (uintptr_t)block - (uintptr_t)start < size;
}

// Whether the block's mapping has a flag, such as " hg" for huge pages or " nh" for none.
inline bool has_mapping_flag(const void *block, const char *flag)
{
    FILE *maps = fopen("/proc/self/smaps", "r");
    bool is_inside = false, has_flag = false;
    unsigned long start, end;
    for (char line[512]; fgets(line, sizeof line, maps);)
        if (sscanf(line, "%lx-%lx ", &start, &end) == 2)
            is_inside = (uintptr_t)block - start < end - start;
        else if (is_inside && strncmp(line, "VmFlags:", 8) == 0)
            has_flag = strstr(line, flag);
    fclose(maps);
    return has_flag;
}
