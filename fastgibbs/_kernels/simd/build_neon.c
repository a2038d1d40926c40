#include "routines.h"

#ifdef FG_ARM
#include <arm_neon.h>

#include "vec_neon.h"
#define FG_TABLE fg_neon
#include "bodies.h"
#endif
