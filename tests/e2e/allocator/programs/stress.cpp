// stress CASE: checks one side of libhone-alloc, and prints nothing if it is right.
#include "hinted.h"

#include <atomic>
#include <cerrno>
#include <malloc.h>
#include <pthread.h>
#include <random>
#include <string>
#include <sys/resource.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

using std::align_val_t;
using std::nothrow;

enum { FORM_COUNT = 10 };
static bool is_aligned_form(int form) { return form >= 5; }

static void *allocate(int form, size_t size, size_t alignment, __hot_cold_t hint)
{
    align_val_t align{alignment};
    SizedBlock sized;
    switch (form) {
    case 0: return operator new(size, hint);
    case 1: return operator new[](size, hint);
    case 2: return operator new(size, nothrow, hint);
    case 3: return operator new[](size, nothrow, hint);
    case 4: sized = __size_returning_new_hot_cold(size, hint); break;
    case 5: return operator new(size, align, hint);
    case 6: return operator new[](size, align, hint);
    case 7: return operator new(size, align, nothrow, hint);
    case 8: return operator new[](size, align, nothrow, hint);
    default: sized = __size_returning_new_aligned_hot_cold(size, align, hint);
    }
    CHECK(sized.size >= size && sized.size == malloc_usable_size(sized.block));
    return sized.block;
}

static void hints()
{
    for (int form = 0; form < FORM_COUNT; form++) {
        for (int hint : {0, 1, 127, 128, 222, 254, 255}) {
            for (size_t size : {0, 24, 5000, 300000, 40 << 20}) {
                void *block = allocate(form, size, 256, __hot_cold_t(hint)), *plain = malloc(size);
                CHECK(is_cold(block) == (hint < 128) && !is_cold(plain));
                operator delete(block);
                free(plain);
            }
        }
    }
}

static void pages(bool are_huge)
{
    char *cold = (char *)operator new(100, COLD), *hot = (char *)operator new(100, HOT);
    char *large = (char *)malloc(100 << 20);
    CHECK(has_mapping_flag(realloc(cold, 101), " nh") && !has_mapping_flag(cold, " hg"));
    CHECK(has_mapping_flag(hot, " hg") == are_huge);
    CHECK(has_mapping_flag(large + (99 << 20), " hg") == are_huge);
}

static void check_block(void *block, size_t size, size_t alignment)
{
    CHECK(block && (uintptr_t)block % alignment == 0 && malloc_usable_size(block) >= size);
    if (size)
        ((volatile char *)block)[0] = ((volatile char *)block)[size - 1] = 1;
}

static void alignment()
{
    std::vector<void *> blocks;
    auto keep = [&](void *block, size_t size, size_t alignment) {
        check_block(block, size, alignment);
        blocks.push_back(block);
    };
    for (size_t size = 0; size < 300; size++) {
        keep(malloc(size), size, 16);
        keep(calloc(size, 1), size, 16);
        keep(realloc(malloc(700), size + 1), size, 16);
        keep(operator new(size, COLD), size, 16);
    }
    for (size_t align = 8; align <= 64 << 20; align *= 2) {
        for (size_t size : {size_t(0), size_t(1), align / 2, align, align + 8, 3 * align}) {
            for (int i = 0; i < (align <= 4096 ? 20 : 1); i++) {
                void *block;
                CHECK(posix_memalign(&block, align, size) == 0);
                keep(block, size, align);
                keep(aligned_alloc(align, size), size, align);
                keep(operator new(size, align_val_t{align}, COLD), size, align);
            }
            for (; blocks.size() > 2000 || (align > 65536 && !blocks.empty()); blocks.pop_back())
                free(blocks.back());
        }
    }
    size_t page = getpagesize();
    check_block(memalign(48, 10), 10, 64);
    check_block(valloc(10), 10, page);
    check_block(pvalloc(page + 1), 2 * page, page);
    void *block;
    CHECK(posix_memalign(&block, 24, 8) == EINVAL && posix_memalign(&block, 4, 8) == EINVAL);
    CHECK(!realloc(malloc(10), 0));
    errno = EDOM;
    for (int i = 0; i < 20; i++)
        free(realloc(calloc(1, 30 << 20), 70 << 20));
    CHECK(errno == EDOM);
}

// Threads swap blocks through these, so most are freed by another thread than made them. Each
// block holds its size, and a byte that depends on it.
static std::atomic<size_t *> shelves[4096];

static void exchange_blocks(unsigned seed, int count)
{
    std::minstd_rand random(seed);
    for (int i = 0; i < count; i++) {
        size_t size = 16 + random() % (random() % 64 ? 200 : 70000);
        int form = random() % (FORM_COUNT + 2);
        void *fresh = form == FORM_COUNT  ? calloc(size, 1)
                      : form > FORM_COUNT ? realloc(malloc(size / 3), size)
                                          : allocate(form, size, 64, random() % 2 ? COLD : HOT);
        CHECK(form != FORM_COUNT || ((char *)fresh)[size - 1] == 0);
        check_block(fresh, size, is_aligned_form(form) && form < FORM_COUNT ? 64 : 16);
        *(size_t *)fresh = size;
        ((char *)fresh)[size - 1] = char(size);
        size_t *old = shelves[random() % std::size(shelves)].exchange((size_t *)fresh);
        CHECK(!old || ((char *)old)[*old - 1] == char(*old));
        free(old);
    }
}

static void in_threads(int count, unsigned seed, int blocks)
{
    static pthread_key_t key = [] {
        pthread_key_t made;
        pthread_key_create(&made, [](void *) { exchange_blocks(7, 20); });
        return made;
    }();
    std::vector<std::thread> threads;
    for (int i = 0; i < count; i++)
        threads.emplace_back([=] {
            pthread_setspecific(key, &key);
            exchange_blocks(seed + i, blocks);
        });
    for (std::thread &thread : threads)
        thread.join();
}

static void threads()
{
    for (int round = 0; round < 4; round++)
        in_threads(round % 2 ? 4 : 24, 100 * round + 1, round % 2 ? 6000 : 300);
}

static void wait_for(pid_t child)
{
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

// qemu-user cannot start a thread in the child of a threaded program.
static void forks(bool child_has_threads)
{
    std::atomic<bool> is_done{false};
    std::thread exchanging([&] {
        for (unsigned seed = 1; !is_done; seed++)
            exchange_blocks(seed, 100);
    });
    std::thread starting([&] {
        for (unsigned seed = 1; !is_done; seed++)
            child_has_threads ? in_threads(2, seed, 50) : exchange_blocks(seed, 50);
    });
    std::thread streaming([&] {
        for (; !is_done; usleep(100))
            fclose(fopen("/dev/null", "r"));
    });
    pthread_atfork([] { free(malloc(9)); }, [] { free(malloc(9)); }, [] { free(malloc(9)); });
    in_threads(1, 1, 1);
    for (unsigned i = 1; i <= (child_has_threads ? 40 : 10); i++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(120);
            exchange_blocks(i, 500);
            if (child_has_threads)
                in_threads(3, i, 200);
            ((void (*)(bool))dlsym(RTLD_DEFAULT, "mi_collect"))(true);
            _exit(0);
        }
        wait_for(child);
    }
    is_done = true;
    exchanging.join();
    starting.join();
    streaming.join();
}

// Holds a thread inside mimalloc, through a callback, while another forks.
static void fork_waits()
{
    static std::atomic<int> phase{0};
    static thread_local bool lingers;
    void (*linger)(bool, unsigned long long, void *) = [](bool, unsigned long long, void *) {
        if (lingers && phase == 0) {
            phase = 1;
            usleep(100000);
            phase = 2;
        }
    };
    ((void (*)(decltype(linger), void *))dlsym(RTLD_DEFAULT, "mi_register_deferred_free"))(linger, nullptr);
    std::thread thread([] {
        free(malloc(1));
        lingers = true;
        free(malloc(1 << 20));
    });
    while (phase == 0)
        usleep(1000);
    pid_t child = fork();
    if (child == 0)
        _exit(phase != 2);
    wait_for(child);
    thread.join();
}

static int handler_calls;

static void refusals()
{
    static volatile size_t too_much = size_t(1) << 62, all = SIZE_MAX;
    for (size_t size : {too_much, all}) {
        void *kept = malloc(8), *block;
        CHECK((errno = 0, !malloc(size) && errno == ENOMEM));
        CHECK((errno = 0, !calloc(size, 8) && errno == ENOMEM));
        CHECK((errno = 0, !realloc(kept, size) && errno == ENOMEM));
        CHECK((errno = 0, !aligned_alloc(64, size) && errno == ENOMEM));
        CHECK(!pvalloc(size) && posix_memalign(&block, 64, size) == ENOMEM);
    }
    for (int form = 0; form < FORM_COUNT; form++) {
        handler_calls = 0;
        std::set_new_handler([] {
            if (++handler_calls == 2)
                std::set_new_handler(nullptr);
        });
        bool throws = form % 5 != 2 && form % 5 != 3, has_thrown = false;
        try {
            CHECK(!allocate(form, too_much, 64, form % 2 ? COLD : HOT));
        } catch (const std::bad_alloc &) {
            has_thrown = true;
        }
        CHECK(has_thrown == throws && handler_calls == 2);
    }
}

// The caller has limited the address space. Cold blocks first fill their arena.
static void exhaustion()
{
    for (int round = 0; round < 2; round++) {
        static void *blocks[1 << 16];
        size_t count = 0, cold_count = 0;
        try {
            for (; count < std::size(blocks); count++) {
                blocks[count] = operator new(1 << 20, COLD);
                cold_count += is_cold(blocks[count]);
            }
        } catch (const std::bad_alloc &) {
        }
        CHECK(count > 100 && count < std::size(blocks) && cold_count < count);
        CHECK(cold_count > 0 || round > 0);
        CHECK((errno = 0, !malloc(64 << 20) && errno == ENOMEM));
        while (count > 0)
            operator delete(blocks[--count]);
    }
}

int main(int, char **argv)
{
    std::string name = argv[1];
    if (name == "hints") hints();
    else if (name == "huge-pages" || name == "small-pages") pages(name == "huge-pages");
    else if (name == "alignment") alignment();
    else if (name == "threads") threads();
    else if (name == "forks" || name == "forks-and-threads") forks(name != "forks");
    else if (name == "fork-waits") fork_waits();
    else if (name == "refusals") refusals();
    else if (name == "exhaustion") exhaustion();
    else return 2;
}
