"""Tensor descriptors that are made on the host."""

import inspect
from functools import cache
from pathlib import Path
from typing import Any

from triton.backends.amd import driver as amd
from triton.runtime.build import compile_module_from_src

from workbench.support.errors import WorkbenchError

# The bits of a descriptor change with Triton's release, so its own encoder writes them. The module
# that holds the encoder will not load without HIP, and this gives it another way in.
_WITHOUT_HIP = """
static PyObject *descriptorBytes(PyObject *self, PyObject *args) {
  PyTDMDescriptorObject *made = (PyTDMDescriptorObject *)createTDMDescriptor(self, args);
  if (!made) return NULL;
  PyObject *bytes = PyBytes_FromStringAndSize((char *)&made->desc, sizeof made->desc);
  Py_DECREF(made);
  return bytes;
}
static PyMethodDef encoderMethods[] = {{"encode", descriptorBytes, METH_VARARGS}, {NULL}};
static PyModuleDef encoderModule = {PyModuleDef_HEAD_INIT, "tdm_encoder", NULL, -1, encoderMethods};
PyMODINIT_FUNC PyInit_tdm_encoder(void) {
  return PyType_Ready(&PyTDMDescriptorType) < 0 ? NULL : PyModule_Create(&encoderModule);
}
"""


def create_tdm_descriptor(*fields: Any) -> bytes:
    return bytes(_encoder().encode(*fields))


@cache
def _encoder() -> Any:
    source = Path(amd.__file__).with_name("driver.c").read_text(encoding="utf-8") + _WITHOUT_HIP
    try:
        return compile_module_from_src(source, "tdm_encoder", include_dirs=amd.include_dirs)
    except RuntimeError as error:
        raise WorkbenchError(f"Triton cannot build its encoder of descriptors: {error}") from error


def descriptor_values(descriptor: Any, layout: Any, kernel_metadata: Any) -> list[Any]:
    """The kernel arguments that Triton's own launcher makes of a descriptor."""
    offered = {
        "arg": descriptor,
        "tensordesc_metadata": layout,
        "kernel_metadata": kernel_metadata,  # until 3.7
        "base_args": (None,) * 8 + (kernel_metadata,),  # from 3.8
    }
    wanted = inspect.signature(amd.make_tensordesc_arg).parameters
    return list(amd.make_tensordesc_arg(*(offered[name] for name in wanted)))
