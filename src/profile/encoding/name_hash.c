#include "profile/encoding/name_hash.h"

#include "base/bytes.h"

#include <md5.h>

uint64_t llvm_name_hash(const char *name, size_t length)
{
    MD5_CTX state;
    uint8_t digest[MD5_DIGEST_LENGTH];
    MD5Init(&state);
    MD5Update(&state, (const uint8_t *)name, length);
    MD5Final(digest, &state);
    return load_u64(digest);
}
