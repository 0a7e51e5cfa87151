// An allocation-heavy program: builds, rewrites and drops trees of strings and maps.
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

struct node {
    std::string name;
    std::map<std::string, std::string> attributes;
    std::vector<std::unique_ptr<node>> children;
};

static unsigned next(unsigned &state) { return (state = state * 1103515245 + 12345) >> 8; }

__attribute__((noinline)) static std::unique_ptr<node> build(unsigned &state, int depth)
{
    auto made = std::make_unique<node>();
    made->name = "an element with a long name " + std::to_string(next(state) % 1000);
    for (unsigned i = next(state) % 4; i > 0; i--)
        made->attributes["attribute number " + std::to_string(i)] = made->name;
    for (unsigned i = depth == 0 ? 0 : depth > 8 ? 1 : 1 + next(state) % 3; i > 0; i--)
        made->children.push_back(build(state, depth - 1));
    return made;
}

__attribute__((noinline)) static void print(const node &from, std::vector<std::string> &lines)
{
    for (const auto &attribute : from.attributes)
        lines.push_back(from.name + ": " + attribute.first + "=" + attribute.second);
    for (const auto &child : from.children)
        print(*child, lines);
}

static void work(unsigned state, int rounds)
{
    std::vector<std::unique_ptr<node>> kept(50);
    size_t total = 0;
    for (int round = 0; round < rounds; round++) {
        auto &tree = kept[next(state) % kept.size()] = build(state, 24);
        std::vector<std::string> lines;
        print(*tree, lines);
        total += lines.size();
    }
    std::printf("%zu\n", total);
}

int main(int argc, char **argv)
{
    int threads = argc > 1 ? std::atoi(argv[1]) : 1;
    std::vector<std::thread> others;
    for (int i = 1; i < threads; i++)
        others.emplace_back(work, i + 1, 400 / threads);
    work(1, 400 / threads);
    for (auto &thread : others)
        thread.join();
}
