"""The roles that an instruction's registers play in the ISA's rules on wait states."""

from collections.abc import Iterable

from workbench.emulator.decoder import Decoded, Span
from workbench.emulator.operands import EXEC, M0, REGISTER_FILE, VCC, Operand
from workbench.targets.hazards import Role

# A set of registers is an integer with one bit for each, numbered as in `Operand.span`.
VECTORS = (1 << REGISTER_FILE) - 1
EXEC_MASK = 0b11 << REGISTER_FILE + EXEC
VCC_MASK = 0b11 << REGISTER_FILE + VCC
M0_MASK = 1 << REGISTER_FILE + M0

STORE_DATA, SCALAR_OFFSET = 0, 4  # positions among a memory instruction's sources
LANE_ACCESSES = ("v_readlane_b32", "v_readfirstlane_b32", "v_writelane_b32")
LANE_SWAPS = ("v_permlane16_swap_b32", "v_permlane32_swap_b32")
DOT_PRODUCT_PREFIX = "v_dot"
# LLVM also pads buffer loads to LDS. The guides do not list them, nor do AMD's kernels pad them.
READS_M0_EARLY = ("ds_read_addtid_", "ds_write_addtid_", "global_load_lds_")

Roles = dict[Role, int]


def registers(spans: Iterable[Span | None]) -> int:
    mask = 0
    for span in spans:
        if span:
            mask |= (1 << span[1]) - 1 << span[0]
    return mask


def roles_of(decoded: Decoded) -> Roles:
    if decoded.definition is None or not (decoded.reads or decoded.writes):
        return {}
    reads, writes = registers(decoded.reads), registers(decoded.writes)
    match decoded.definition.pipe:
        case "matrix":
            sources: tuple[Operand, ...] = decoded.fields["src"]
            # A WMMA's scales are fetched by a prefix of their own, before it starts.
            scales = () if decoded.mnemonic.startswith("v_wmma") else sources[3:]
            roles = {
                Role.MATRIX_RESULT: writes,
                Role.MATRIX_FACTOR: registers(one.span for one in (*sources[:2], *scales)),
                Role.MATRIX_ADDEND: registers([sources[2].span]),
                Role.MATRIX_INPUT: reads | EXEC_MASK,
            }
        case "valu" | "trans":
            roles = _vector_roles(decoded, reads, writes)
        case "lds" | "vmem":
            roles = _memory_roles(decoded, reads, writes)
        case "salu":
            roles = {Role.SALU_RESULT: writes, Role.SALU_M0_RESULT: writes & M0_MASK}
        case _:
            roles = {}
    return {role: mask for role, mask in roles.items() if mask}


def _vector_roles(decoded: Decoded, reads: int, writes: int) -> Roles:
    assert decoded.definition
    name, sources, result = decoded.mnemonic, decoded.fields["src"], decoded.fields["dst"][0]
    vector_reads, vector_writes = reads & VECTORS, writes & VECTORS
    roles = {
        Role.VALU_RESULT: vector_writes,
        Role.VALU_SOURCE: vector_reads,
        Role.VALU_CONSTANT: registers(one.span for one in sources if not one.lane_mask) & ~VECTORS,
        Role.VALU_SCALAR_RESULT: writes & ~VECTORS,
        Role.VALU_EXEC_RESULT: writes & EXEC_MASK,
    }
    if decoded.definition.pipe == "trans":
        roles |= {Role.TRANS_RESULT: vector_writes, Role.TRANS_SOURCE: vector_reads}
    else:
        roles |= {Role.NON_TRANS_RESULT: vector_writes, Role.NON_TRANS_SOURCE: vector_reads}
    if result.shift:
        roles[Role.SHIFTED_RESULT] = vector_writes
    if name.startswith(DOT_PRODUCT_PREFIX):
        roles[Role.DOT_RESULT] = vector_writes
    if "lanes_enabled" in decoded.fields:
        roles[Role.DPP_INPUT] = registers([sources[0].span]) | EXEC_MASK
    if name in LANE_SWAPS:
        roles[Role.LANE_SWAP_INPUT] = vector_reads | EXEC_MASK
    if name in LANE_ACCESSES:
        roles[Role.LANE_ACCESS_INPUT] = vector_reads | EXEC_MASK
        roles[Role.LANE_SELECT] = registers([sources[1].span])
    if name.startswith("v_div_fmas"):
        roles[Role.DIVISION_FLAG] = VCC_MASK
    return roles


def _memory_roles(decoded: Decoded, reads: int, writes: int) -> Roles:
    definition = decoded.definition
    assert definition
    roles = {Role.MEMORY_SOURCE: reads & VECTORS}
    if decoded.mnemonic.startswith(READS_M0_EARLY):
        roles[Role.LDS_BASE] = M0_MASK
    if definition.pipe == "vmem":
        roles[Role.VMEM_SCALAR] = reads & ~VECTORS
        data, offset = (decoded.fields["src"][place] for place in (STORE_DATA, SCALAR_OFFSET))
        if definition.access in ("write", "atomic") and data.dwords > 2 and not offset.span:
            roles[Role.WIDE_STORE_DATA] = registers([data.span])
    return roles
