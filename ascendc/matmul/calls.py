"""Takes the calls of all Matmul objects in one launch."""

import ctypes
from collections import defaultdict
from collections.abc import Collection

import npu
from ascendc.abi import Cell
from ascendc.arguments import address_of
from ascendc.matmul.abi import MatmulAction, MatmulCall, MatmulState
from ascendc.matmul.objects import Matmul
from ascendc.matmul.products import tensor_at
from ascendc.matmul.serving import CubeCore, group_of_running_core, settle
from npu import DType, GlobalTensor, cores
from npu.engine.state import Row
from npu.isa import Fault
from opsnn.tiling import round_up

_SCRATCH_BYTES = 1 << 20
_SCRATCH_ALIGNMENT = 512
_METHODS = {
    MatmulAction.ITERATE: Matmul.iterate,
    MatmulAction.GET_BLOCK: Matmul.get_block,
    MatmulAction.ITERATE_ALL: Matmul.iterate_all,
    MatmulAction.ITERATE_BATCHES: Matmul.iterate_batches,
    MatmulAction.GET_BATCH: Matmul.get_batch,
    MatmulAction.WAIT: Matmul.wait,
    MatmulAction.WAIT_FOR_COPY: Matmul.wait_for_copy,
    MatmulAction.END: Matmul.end,
}


class MatmulCalls:
    def __init__(self, device: npu.Device, ended: Collection[int], lacks_system_workspace: bool) -> None:
        """`ended` has the numbers of the cores that have ended so far."""
        self._device, self._ended = device, ended
        self._lacks_system_workspace = lacks_system_workspace
        self._cubes: defaultdict[int, CubeCore] = defaultdict(CubeCore)
        self._objects: defaultdict[int, list[Matmul]] = defaultdict(list)  # of each core
        self._spare: GlobalTensor | None = None
        self._spare_bytes = self._taken_bytes = 0

    def take(self, action: MatmulAction, subject: int, call_address: int) -> None:
        """`subject` is the address of the object's state, or of a row."""
        call = MatmulCall.from_address(call_address)
        result: object = None
        if action is MatmulAction.SERVE:
            group, clients = group_of_running_core()
            self._cubes[group].serve(clients, self._ended)
            result = bool(clients)
        elif action is MatmulAction.LEAVE:
            for one in self._objects[cores.running().core.number]:
                one.drop_block()
            if cores.running().cube_cores:
                self._cubes[group_of_running_core()[0]].post(None)
        elif action is MatmulAction.COPY_TO_L1:
            row, shared = (
                ctypes.string_at(subject, ctypes.sizeof(Row) + Row.from_address(subject).length),
                call.l1_in_use,
            )
            self._cubes[group_of_running_core()[0]].post(
                lambda pipeline: pipeline.copy_for_client(row, shared)
            )
        elif action is MatmulAction.STAGE:
            result = self._stage(call)
        else:
            state = MatmulState.from_address(subject)
            # Other cores use the same stack while this one waits, and its work must not read theirs.
            result = _METHODS[action](self._object(state), state, MatmulCall.from_buffer_copy(call))
        settle()
        if isinstance(result, GlobalTensor):
            call.target = Cell(result.buffer, result.dtype.code, result.offset)
            call.result = address_of(result)
        else:
            call.result = bool(result)

    def _object(self, state: MatmulState) -> Matmul:
        objects = self._objects[cores.running().core.number]
        if not state.number:
            if state.is_client and self._lacks_system_workspace:
                what = "a Matmul uses the system's workspace, and the tiling leaves that out"
                cores.running().fail(Fault.OUT_OF_BOUNDS, what)
            reaches_cube = state.is_client or cores.running().core.is_cube
            cube = self._cubes[group_of_running_core()[0]] if reaches_cube else None
            objects.append(Matmul(cube, self._scratch))
            state.number = len(objects)
        return objects[int(state.number) - 1]

    def _stage(self, call: MatmulCall) -> GlobalTensor:
        """The cube cannot read UB, so an operand goes through global memory."""
        local = tensor_at(call.local)
        assert local
        staged = self._scratch(local.dtype, call.count)
        npu.data_copy_pad(staged, local, call.count)
        return staged

    def _scratch(self, dtype: DType, count: int) -> GlobalTensor:
        """In place of the system's workspace. No byte is used twice, so none needs ordering."""
        size = round_up(count * dtype.size, _SCRATCH_ALIGNMENT)
        if not self._spare or size > self._spare_bytes:
            self._spare_bytes = max(size, self._taken_bytes // 4, _SCRATCH_BYTES)
            self._taken_bytes += self._spare_bytes
            self._spare = self._device.empty(npu.uint8, self._spare_bytes, "the Matmul's workspace")
        taken, self._spare = self._spare, self._spare[size:]
        self._spare_bytes -= size
        return taken.view(dtype)
