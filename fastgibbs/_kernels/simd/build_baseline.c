#include "routines.h"

#ifdef FG_WITH_BASELINE
#define FG_ANY_WIDTH
#include "vec_baseline.h"
#define FG_TABLE fg_baseline
#include "bodies.h"
#endif
