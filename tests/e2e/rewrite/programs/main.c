#include <stdbool.h>
#include <string.h>

#ifdef __cplusplus
extern "C"
#endif
void exercise(bool is_test);

int main(int argc, char **argv)
{
    bool is_test = argc > 1 && strcmp(argv[1], "test") == 0;
    exercise(is_test);
    return is_test ? 7 : 0;
}
