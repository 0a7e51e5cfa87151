#include <hone/jit.h>

int main(void)
{
    hone_jit *jit;
    return hone_jit_open(0, &jit);
}
