// A LAPACK whose routines only allocate: LAPACK_BYTES bytes, which they keep if LAPACK_KEEPS is
// set.
#include <stdlib.h>

static void* volatile block;

static void allocate(void) {
  const char* bytes = getenv("LAPACK_BYTES");
#ifdef USE_CALLOC
  block = calloc(1, bytes == NULL ? 1 : atol(bytes));
#else
  block = malloc(bytes == NULL ? 1 : atol(bytes));
#endif
  if (getenv("LAPACK_KEEPS") == NULL) free(block);
}

#define ROUTINE(name)                                                                              \
  void name##_(void) { allocate(); }
#define PAIR(real, complex)                                                                        \
  ROUTINE(s##real) ROUTINE(d##real) ROUTINE(c##complex) ROUTINE(z##complex)

PAIR(gemm, gemm)
PAIR(trsm, trsm)
PAIR(trsv, trsv)
PAIR(laswp, laswp)
PAIR(getrf, getrf)
PAIR(potrf, potrf)
PAIR(geqrf, geqrf)
PAIR(gesdd, gesdd)
PAIR(syrk, herk)
PAIR(orgqr, ungqr)
PAIR(syevd, heevd)
PAIR(geqp3, geqp3)
PAIR(gehrd, gehrd)
PAIR(sytrd, hetrd)
PAIR(geev, geev)
PAIR(gees, gees)
