from .dispatch cimport fg_lda_round


cdef fg_lda_round view_state(object partition, object state) except *
