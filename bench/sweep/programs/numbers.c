/* Runs the assembly of OpenSSL and GMP, which keeps its tables among its code. */
#include <stdio.h>

#include <gmp.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/objects.h>

static unsigned char data[1 << 14];

static void print_digest(const char *name)
{
    unsigned char digest[EVP_MAX_MD_SIZE];
    size_t size = 0;
    EVP_Q_digest(NULL, name, NULL, data, sizeof data, digest, &size);
    printf("%s %s\n", name, OPENSSL_buf2hexstr(digest, (long)size));
}

static void encrypt(const char *name)
{
    unsigned char key[64];
    for (unsigned i = 0; i < sizeof key; i++)
        key[i] = (unsigned char)i;
    int size;
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    EVP_EncryptInit(context, EVP_CIPHER_fetch(NULL, name, NULL), key, key);
    EVP_EncryptUpdate(context, data, &size, data, sizeof data);
}

static void multiply_point(int curve)
{
    EC_GROUP *group = EC_GROUP_new_by_curve_name(curve);
    EC_POINT *point = EC_POINT_new(group);
    EC_POINT_mul(group, point, BN_bin2bn(data, 28, NULL), NULL, NULL, NULL);
    puts(EC_POINT_point2hex(group, point, POINT_CONVERSION_COMPRESSED, NULL));
}

int main(void)
{
    const char *ciphers[] = {"AES-128-CBC", "AES-256-GCM", "AES-128-XTS", "ChaCha20-Poly1305", "CAMELLIA-128-CBC"};
    const char *digests[] = {"MD5", "SHA1", "SHA256", "SHA512", "SHA3-256"};
    for (unsigned i = 0; i < 5; i++) {
        encrypt(ciphers[i]);
        print_digest(digests[i]);
    }
    multiply_point(NID_X9_62_prime256v1);
    multiply_point(NID_secp384r1);

    mpz_t a, b, c;
    mpz_inits(a, b, c, NULL);
    for (unsigned long n = 9; n < 40000; n = n * 3 / 2) {
        mpz_fac_ui(a, n);
        mpz_fib_ui(b, 3 * n);
        mpz_gcd(c, a, b);
        mpz_tdiv_q(a, a, b);
        mpz_sqrt(a, a);
        gmp_printf("%Zx %lu\n", c, mpz_fdiv_ui(a, 1000003));
    }
}
