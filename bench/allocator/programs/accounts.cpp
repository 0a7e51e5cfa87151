// accounts COUNT SCANS SHUFFLES [IDLE_SECONDS]: a table of accounts, each allocated beside three
// audit records of the same size that nothing reads. A scan visits the accounts in order, and a
// shuffle at random. Prints a checksum. On standard error it prints the KiB of pages that those
// passes touched, by the kernel's account.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <unistd.h>
#include <vector>

struct Audit {
    Audit *earlier;
    uint64_t fields[5];
};

struct Account {
    Audit *history;
    uint64_t balance, limit, transfers, flags, owner;
};

__attribute__((noinline)) static Audit *record(Audit *earlier, uint64_t id)
{
    return new Audit{earlier, {id}};
}

__attribute__((noinline)) static Account *open_account(uint64_t id)
{
    return new Account{record(record(record(nullptr, id), id), id), id, 1000, 0, 0, id};
}

static long referenced_kib()
{
    std::ifstream summary("/proc/self/smaps_rollup");
    long kib = 0;
    for (std::string word; summary >> word;)
        if (word == "Referenced:")
            summary >> kib;
    return kib;
}

int main(int argc, char **argv)
{
    std::vector<Account *> accounts(atol(argv[1]));
    for (size_t i = 0; i < accounts.size(); i++)
        accounts[i] = open_account(i);

    std::ofstream("/proc/self/clear_refs") << 1;
    uint64_t sum = 0, random = 1;
    for (long pass = atol(argv[2]); pass > 0; pass--)
        for (Account *account : accounts)
            sum += account->balance += account->limit;
    for (size_t visits = atol(argv[3]) * accounts.size(); visits > 0; visits--) {
        random = random * 6364136223846793005 + 1442695040888963407;
        Account *account = accounts[(random >> 32) * accounts.size() >> 32];
        sum += account->balance += account->limit;
    }
    fprintf(stderr, "%ld\n", referenced_kib());
    sleep(argc > 4 ? atoi(argv[4]) : 0);
    printf("%lu\n", sum);
}
