// A heap with known figures: server LEAKED_MIB. It peaks while `burst` holds 64 MiB.
#include <cstdlib>
#include <map>
#include <pthread.h>
#include <string>
#include <unistd.h>
#include <vector>

enum { MIB = 1 << 20 };
static void *volatile kept;

void *xmalloc(size_t size) { return malloc(size); }
void log_request() { kept = xmalloc(MIB); }
void open_cache(int size) { kept = xmalloc(size * MIB); }

void burst()
{
    void *block = malloc(64 * MIB);
    usleep(20000);
    free(block);
}

void fill_index(std::map<std::string, std::vector<std::string>> &index)
{
    for (int i = 0; i < 2000; i++)
        index["a key that is too long for the string itself"].push_back(std::string(1000, 'x'));
}

void *work(void *)
{
    pthread_setname_np(pthread_self(), "indexer");
    std::map<std::string, std::vector<std::string>> index;
    fill_index(index);
    return nullptr;
}

int main(int, char **argv)
{
    int leaked = atoi(argv[1]);
    pthread_t thread;
    pthread_create(&thread, nullptr, work, nullptr);
    pthread_join(thread, nullptr);
    // The leak's share of all unfreed bytes falls as it grows.
    open_cache(leaked * leaked / 4);
    for (int i = 0; i < leaked; i++)
        log_request();
    burst();
    usleep(20000);
}
