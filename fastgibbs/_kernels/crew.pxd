cdef extern from "crew.h" nogil:
    ctypedef struct fg_progress:
        pass
