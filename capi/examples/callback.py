"""Compiles a function that calls back into Python, and runs it.

    python3 callback.py PREFIX/lib/libobjwright.so
"""

import sys
from ctypes import CDLL, CFUNCTYPE, Structure, byref, c_char_p, c_int64, c_size_t, c_uint64, c_void_p

IR = b"""
declare i64 @weight(i64)
define i64 @total(i64 %a, i64 %b) {
  %x = call i64 @weight(i64 %a)
  %y = call i64 @weight(i64 %b)
  %sum = add i64 %x, %y
  ret i64 %sum
}
"""


class Handle(Structure):
    _fields_ = [("id", c_uint64)]


class Bytes(Structure):
    _fields_ = [("items", c_char_p), ("count", c_size_t)]


library = CDLL(sys.argv[1])
library.ow_error_message.restype = c_char_p


def call(name: str, *arguments: object) -> None:
    """Calls a function that gives an ow_error, and raises that."""
    function = getattr(library, name)
    function.restype = Handle
    error = function(*arguments)
    if error.id:
        message = library.ow_error_message(error).decode()
        library.ow_error_free(error)
        raise RuntimeError(message)


jit, loaded, address = Handle(), Handle(), c_void_p()
call("ow_jit_new", Handle(), byref(jit))
try:
    call("ow_jit_add", jit, Bytes(IR, len(IR)), byref(loaded))
except RuntimeError as error:
    print(error)

weight = CFUNCTYPE(c_int64, c_int64)(lambda number: number * number)
call("ow_jit_define", jit, b"weight", weight)
call("ow_jit_add", jit, Bytes(IR, len(IR)), byref(loaded))
call("ow_jit_lookup", jit, b"total", byref(address))
print(CFUNCTYPE(c_int64, c_int64, c_int64)(address.value)(3, 4))
library.ow_jit_free(jit)
