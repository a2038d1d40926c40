#include "vec_baseline.h"
#define FG_TABLE fg_baseline
#include "bodies.h"
