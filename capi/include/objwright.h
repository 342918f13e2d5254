/* The C interface of objwright. Generated from the sources in capi/src: do not edit.
 *
 * A handle whose id is 0 is null. A function that gives an ow_error has succeeded if that is null; otherwise free it.
 * The other functions that take a module give zeros when they fail, and the module keeps the first error.
 * Strings are UTF-8. Strings and lists are copied, and must be valid only during the call. */
#ifndef OBJWRIGHT_H
#define OBJWRIGHT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct { uint64_t id; } ow_error;
typedef struct { uint64_t id; } ow_options;
typedef struct { uint64_t id; } ow_output;
typedef struct { uint64_t id; } ow_jit;
typedef struct { uint64_t id; } ow_loaded;
typedef struct { uint64_t id; } ow_module;
typedef struct { uint64_t id; } ow_type;
typedef struct { uint64_t id; } ow_symbol;
typedef struct { uint64_t id; } ow_signature;
typedef struct { uint64_t id; } ow_record;
typedef struct { uint64_t id; } ow_data;
typedef struct { uint64_t id; } ow_source_file;
typedef struct { uint64_t id; } ow_value;
typedef struct { uint64_t id; } ow_block;
typedef struct { uint64_t id; } ow_variable;

typedef struct { const ow_module *items; size_t count; } ow_module_list;
typedef struct { const ow_type *items; size_t count; } ow_type_list;
typedef struct { const ow_symbol *items; size_t count; } ow_symbol_list;
typedef struct { const ow_value *items; size_t count; } ow_value_list;
typedef struct { const ow_block *items; size_t count; } ow_block_list;
typedef struct { const uint32_t *items; size_t count; } ow_uint32_list;
typedef struct { const uint64_t *items; size_t count; } ow_uint64_list;
typedef struct { const int64_t *items; size_t count; } ow_int64_list;
typedef struct { const char *const *items; size_t count; } ow_string_list;
typedef struct { const void *items; size_t count; } ow_bytes;
typedef struct { ow_value first, second; } ow_value_pair;

/* In C, a list of handles: OW_LIST(ow_value, left, right). */
#define OW_LIST(type, ...) \
    ((type##_list){(const type[]){__VA_ARGS__}, sizeof((const type[]){__VA_ARGS__}) / sizeof(type)})

typedef enum {
    OW_ERROR_INPUT = 0,
    OW_ERROR_UNSUPPORTED = 1,
    OW_ERROR_LIMIT = 2,
    OW_ERROR_INTERNAL = 3,
    OW_ERROR_IO = 4,
    OW_ERROR_MISUSE = 5,
} ow_kind;

typedef enum {
    OW_O0 = 0,
    OW_O1 = 1,
    OW_O2 = 2,
} ow_level;

typedef enum {
    OW_EMIT_OBJECT = 0,
    OW_EMIT_IR = 1,
} ow_emit;

typedef enum {
    OW_RELOCATION_STATIC = 0,
    OW_RELOCATION_PIC = 1,
    OW_RELOCATION_PIE = 2,
} ow_relocation_model;

typedef enum {
    OW_FRAME_POINTER_ALL = 0,
    OW_FRAME_POINTER_NON_LEAF = 1,
    OW_FRAME_POINTER_NONE = 2,
} ow_frame_pointer;

typedef enum {
    OW_VOID = 0,
    OW_BOOL = 1,
    OW_I8 = 2,
    OW_I16 = 3,
    OW_I32 = 4,
    OW_I64 = 5,
    OW_I128 = 6,
    OW_U8 = 7,
    OW_U16 = 8,
    OW_U32 = 9,
    OW_U64 = 10,
    OW_U128 = 11,
    OW_F16 = 12,
    OW_F32 = 13,
    OW_F64 = 14,
    OW_F128 = 15,
    OW_POINTER = 16,
    OW_REFERENCE = 17,
    OW_CHAR = 18,
} ow_scalar;

typedef enum {
    OW_LINKAGE_EXTERNAL = 0,
    OW_LINKAGE_HIDDEN = 1,
    OW_LINKAGE_INTERNAL = 2,
    OW_LINKAGE_WEAK = 3,
    OW_LINKAGE_EXPORTED = 4,
    OW_LINKAGE_IMPORTED = 5,
    OW_LINKAGE_PROTECTED = 6,
    OW_LINKAGE_SHARED = 7,
} ow_linkage;

typedef enum {
    OW_ROLE_CLOSURE = 0,
    OW_ROLE_SWIFT_SELF = 1,
    OW_ROLE_SWIFT_ASYNC = 2,
} ow_role;

typedef enum {
    OW_FACT_NO_ALIAS = 0,
    OW_FACT_NON_NULL = 1,
    OW_FACT_NO_CAPTURE = 2,
    OW_FACT_READ_ONLY = 3,
} ow_fact;

typedef enum {
    OW_ATTRIBUTE_NO_UNWIND = 0,
    OW_ATTRIBUTE_NO_RETURN = 1,
    OW_ATTRIBUTE_WILL_RETURN = 2,
    OW_ATTRIBUTE_RETURNS_TWICE = 3,
    OW_ATTRIBUTE_READ_ONLY = 4,
    OW_ATTRIBUTE_NO_MEMORY = 5,
    OW_ATTRIBUTE_ARGUMENT_MEMORY = 6,
    OW_ATTRIBUTE_COLD = 7,
    OW_ATTRIBUTE_INLINE = 8,
    OW_ATTRIBUTE_ALWAYS_INLINE = 9,
    OW_ATTRIBUTE_NO_INLINE = 10,
    OW_ATTRIBUTE_OPTIMIZE_SIZE = 11,
    OW_ATTRIBUTE_PROTECT_STACK = 12,
    OW_ATTRIBUTE_NO_STACK_PROBES = 13,
} ow_attribute;

typedef enum {
    OW_ADD = 0,
    OW_SUBTRACT = 1,
    OW_MULTIPLY = 2,
    OW_SIGNED_DIVIDE = 3,
    OW_UNSIGNED_DIVIDE = 4,
    OW_SIGNED_REMAINDER = 5,
    OW_UNSIGNED_REMAINDER = 6,
    OW_AND = 7,
    OW_OR = 8,
    OW_XOR = 9,
    OW_SHIFT_LEFT = 10,
    OW_SHIFT_RIGHT_LOGICAL = 11,
    OW_SHIFT_RIGHT_ARITHMETIC = 12,
    OW_SIGNED_MIN = 13,
    OW_SIGNED_MAX = 14,
    OW_UNSIGNED_MIN = 15,
    OW_UNSIGNED_MAX = 16,
    OW_FLOAT_ADD = 17,
    OW_FLOAT_SUBTRACT = 18,
    OW_FLOAT_MULTIPLY = 19,
    OW_FLOAT_DIVIDE = 20,
    OW_COPY_SIGN = 21,
} ow_binary_operation;

typedef enum {
    OW_ABSOLUTE = 0,
    OW_COUNT_LEADING_ZEROS = 1,
    OW_COUNT_TRAILING_ZEROS = 2,
    OW_COUNT_ONES = 3,
    OW_SWAP_BYTES = 4,
    OW_REVERSE_BITS = 5,
    OW_FLOAT_NEGATE = 6,
    OW_FLOAT_ABSOLUTE = 7,
    OW_SQUARE_ROOT = 8,
} ow_unary_operation;

typedef enum {
    OW_TRUNCATE = 0,
    OW_ZERO_EXTEND = 1,
    OW_SIGN_EXTEND = 2,
    OW_FLOAT_TRUNCATE = 3,
    OW_FLOAT_EXTEND = 4,
    OW_SIGNED_TO_FLOAT = 5,
    OW_UNSIGNED_TO_FLOAT = 6,
    OW_FLOAT_TO_SIGNED = 7,
    OW_FLOAT_TO_UNSIGNED = 8,
    OW_FLOAT_TO_SIGNED_SATURATING = 9,
    OW_FLOAT_TO_UNSIGNED_SATURATING = 10,
    OW_BITCAST = 11,
} ow_conversion;

typedef enum {
    OW_EQUAL = 0,
    OW_NOT_EQUAL = 1,
    OW_SIGNED_LESS = 2,
    OW_SIGNED_LESS_EQUAL = 3,
    OW_SIGNED_GREATER = 4,
    OW_SIGNED_GREATER_EQUAL = 5,
    OW_UNSIGNED_LESS = 6,
    OW_UNSIGNED_LESS_EQUAL = 7,
    OW_UNSIGNED_GREATER = 8,
    OW_UNSIGNED_GREATER_EQUAL = 9,
    OW_FLOAT_EQUAL = 10,
    OW_FLOAT_NOT_EQUAL = 11,
    OW_FLOAT_LESS = 12,
    OW_FLOAT_LESS_EQUAL = 13,
    OW_FLOAT_GREATER = 14,
    OW_FLOAT_GREATER_EQUAL = 15,
    OW_FLOAT_UNORDERED = 16,
} ow_comparison;

typedef enum {
    OW_ORDER_RELAXED = 0,
    OW_ORDER_ACQUIRE = 1,
    OW_ORDER_RELEASE = 2,
    OW_ORDER_ACQUIRE_RELEASE = 3,
    OW_ORDER_SEQUENTIAL = 4,
} ow_memory_order;

typedef enum {
    OW_ATOMIC_EXCHANGE = 0,
    OW_ATOMIC_ADD = 1,
    OW_ATOMIC_SUBTRACT = 2,
    OW_ATOMIC_AND = 3,
    OW_ATOMIC_NAND = 4,
    OW_ATOMIC_OR = 5,
    OW_ATOMIC_XOR = 6,
    OW_ATOMIC_SIGNED_MAX = 7,
    OW_ATOMIC_SIGNED_MIN = 8,
    OW_ATOMIC_UNSIGNED_MAX = 9,
    OW_ATOMIC_UNSIGNED_MIN = 10,
    OW_ATOMIC_FLOAT_ADD = 11,
    OW_ATOMIC_FLOAT_SUBTRACT = 12,
    OW_ATOMIC_FLOAT_MAX = 13,
    OW_ATOMIC_FLOAT_MIN = 14,
} ow_atomic_operation;

/* ---- Errors ---- */

/* Valid until the error is freed. It is for people, and may change. */
const char *ow_error_message(ow_error error);
ow_kind ow_error_kind(ow_error error);
/* The byte of the IR text at which the fault lies, or -1. */
int64_t ow_error_offset(ow_error error);
/* Like the other functions that free, it does nothing for a null handle, and gives false for a stale one. */
bool ow_error_free(ow_error error);

/* ---- Compiling ---- */

/* Wherever options are taken, a null handle means these defaults. */
ow_error ow_options_new(ow_options *result);
bool ow_options_free(ow_options options);
ow_error ow_options_set_level(ow_options options, ow_level level);
ow_error ow_options_set_emit(ow_options options, ow_emit emit);
ow_error ow_options_set_relocation_model(ow_options options, ow_relocation_model model);
ow_error ow_options_set_frame_pointer(ow_options options, ow_frame_pointer which);
ow_error ow_options_set_target(ow_options options, const char *triple);
ow_error ow_options_set_cpu(ow_options options, const char *cpu);
/* In LLVM's spelling, such as "+popcnt,-bmi". */
ow_error ow_options_set_features(ow_options options, const char *features);
/* Zero means one for each core. */
ow_error ow_options_set_threads(ow_options options, uint32_t threads);
/* Gives each function, and each variable, a section of its own. */
ow_error ow_options_set_sections(ow_options options, bool functions, bool data);
/* Compiles LLVM's IR, as text or bitcode. */
ow_error ow_compile(ow_bytes ir, ow_options options, ow_output *result);
ow_error ow_compile_module(ow_module module, ow_options options, ow_output *result);
/* Valid until the output is freed. A stale handle has none. */
ow_bytes ow_output_bytes(ow_output compiled);
/* One on each line. Valid until the output is freed. */
const char *ow_output_warnings(ow_output compiled);
bool ow_output_free(ow_output compiled);

/* ---- The JIT ---- */

ow_error ow_jit_new(ow_options options, ow_jit *result);
/* Unloads every module. No thread may be running their code. */
bool ow_jit_free(ow_jit jit);
/* Gives later modules a function or variable of the host under this name. */
ow_error ow_jit_define(ow_jit jit, const char *name, void *address);
ow_error ow_jit_load_library(ow_jit jit, const char *name);
ow_error ow_jit_write_perf_map(ow_jit jit);
/* Loads LLVM's IR, as text or bitcode, and runs its constructors. */
ow_error ow_jit_add(ow_jit jit, ow_bytes ir, ow_loaded *result);
/* The same for built modules, which may refer to each other. They can be freed afterwards. */
ow_error ow_jit_add_modules(ow_jit jit, ow_module_list modules, ow_loaded *result);
/* As ow_jit_add, but its weak functions take the place of the loaded ones, even while other threads call them. */
ow_error ow_jit_replace(ow_jit jit, ow_bytes ir, ow_loaded *result);
ow_error ow_jit_replace_module(ow_jit jit, ow_module module, ow_loaded *result);
ow_error ow_jit_lookup(ow_jit jit, const char *name, void **result);
/* Runs its destructors and returns its memory, unless another module refers to it. No thread may be running it. */
ow_error ow_jit_unload(ow_jit jit, ow_loaded loaded);

/* ---- Modules ---- */

/* A null triple means the host's. */
ow_error ow_module_new(const char *triple, ow_module *result);
/* Frees every handle that the module gave, too. */
bool ow_module_free(ow_module module);
/* The first failure of any call on the module. */
ow_error ow_module_check(ow_module module);
/* Starts the body of a declared function, in its entry block. A module has one open function at a time. */
ow_error ow_function_begin(ow_module module, ow_symbol function);
/* Checks and defines the open function. Its values, blocks and variables become stale. */
ow_error ow_function_finish(ow_module module);

/* ---- Types, symbols and sources ---- */

/* Equal types of one module have equal ids. */
ow_type ow_scalar_type(ow_module module, ow_scalar scalar);
ow_type ow_long_double_type(ow_module module);
ow_type ow_vector_type(ow_module module, ow_type lane, uint32_t lanes);
ow_type ow_array_type(ow_module module, ow_type element, uint64_t length);
ow_type ow_complex_type(ow_module module, ow_type part);
ow_type ow_pointer_type(ow_module module, ow_type pointee);
ow_type ow_reference_type(ow_module module, ow_type pointee);
void ow_set_pointee(ow_module module, ow_type pointer, ow_type pointee);
ow_type ow_enum_type(ow_module module, const char *name, ow_type base, ow_string_list names, ow_int64_list values);
ow_type ow_tagged_union_type(ow_module module, const char *name, ow_type tag, ow_string_list names, ow_type_list payloads);
ow_type ow_record_type(ow_module module, ow_record record);
uint64_t ow_size_of(ow_module module, ow_type ty);
uint64_t ow_alignment_of(ow_module module, ow_type ty);
uint64_t ow_bit_offset_of(ow_module module, ow_type ty, uint64_t member);
ow_symbol ow_declare_function(ow_module module, const char *name, ow_linkage linkage, ow_signature signature);
ow_symbol ow_declare_global(ow_module module, const char *name, ow_linkage linkage, ow_type ty);
ow_symbol ow_declare_thread_local(ow_module module, const char *name, ow_linkage linkage, ow_type ty);
/* A null handle, and no failure, if there is none. */
ow_symbol ow_find_symbol(ow_module module, const char *name);
void ow_define_global(ow_module module, ow_symbol global, ow_data data);
/* A constant with these bytes and a zero after them. */
ow_symbol ow_add_string(ow_module module, ow_bytes text);
ow_symbol ow_add_alias(ow_module module, const char *name, ow_linkage linkage, ow_symbol target);
void ow_define_by_resolver(ow_module module, ow_symbol function, ow_symbol resolver);
void ow_add_constructor(ow_module module, ow_symbol function, uint16_t priority);
void ow_add_destructor(ow_module module, ow_symbol function, uint16_t priority);
void ow_set_section(ow_module module, ow_symbol symbol, const char *section);
void ow_set_alignment(ow_module module, ow_symbol symbol, uint64_t bytes);
void ow_set_comdat(ow_module module, ow_symbol symbol, const char *group);
void ow_retain(ow_module module, ow_symbol symbol);
/* Turns debug information on. */
void ow_set_source(ow_module module, const char *directory, const char *file);
ow_source_file ow_main_source(ow_module module);
ow_source_file ow_add_source(ow_module module, const char *directory, const char *file);
void ow_name_function(ow_module module, ow_symbol function, const char *name);
void ow_name_global(ow_module module, ow_symbol global, const char *name, ow_source_file file, uint32_t line);

/* ---- Signatures, records and data: each call gives a new handle ---- */

ow_signature ow_signature_new(ow_module module, ow_type_list parameters, ow_type result);
/* By LLVM's number. */
ow_signature ow_signature_convention(ow_module module, ow_signature signature, uint32_t number);
/* The list, usually empty, states the types of a call's first extra arguments. */
ow_signature ow_signature_variadic(ow_module module, ow_signature signature, ow_type_list arguments);
ow_signature ow_signature_role(ow_module module, ow_signature signature, uint32_t parameter, ow_role role);
ow_signature ow_signature_attribute(ow_module module, ow_signature signature, ow_attribute attribute);
ow_signature ow_signature_fact(ow_module module, ow_signature signature, uint32_t parameter, ow_fact fact);
ow_signature ow_signature_result_fact(ow_module module, ow_signature signature, ow_fact fact);
/* A struct or union. `bits` is empty, or has each field's width: -1 for one that is no bit-field. */
ow_record ow_record_new(ow_module module, const char *name, bool is_union, ow_string_list names, ow_type_list types, ow_int64_list bits);
ow_record ow_record_packed(ow_module module, ow_record record);
ow_record ow_record_aligned(ow_module module, ow_record record, uint64_t bytes);
/* The leading bytes of a variable; the rest are zero. */
ow_data ow_data_new(ow_module module, ow_bytes bytes);
/* Puts the address of each symbol, plus its addend, at its offset. */
ow_data ow_data_addresses(ow_module module, ow_data data, ow_uint64_list offsets, ow_symbol_list symbols, ow_int64_list addends);
ow_data ow_data_constant(ow_module module, ow_data data);

/* ---- The open function ---- */

ow_value ow_parameter(ow_module module, uint32_t index);
ow_type ow_type_of(ow_module module, ow_value value);
void ow_set_features(ow_module module, const char *features);
void ow_set_nosplit(ow_module module);
void ow_set_split_stack(ow_module module);
ow_block ow_block_new(ow_module module);
ow_block ow_current_block(ow_module module);
void ow_switch_to(ow_module module, ow_block block);
bool ow_is_terminated(ow_module module);
void ow_set_cold(ow_module module, ow_block block);
void ow_jump(ow_module module, ow_block target);
void ow_branch(ow_module module, ow_value condition, ow_block if_true, ow_block if_false);
void ow_switch(ow_module module, ow_value value, ow_int64_list cases, ow_block_list targets, ow_block otherwise);
ow_value ow_block_address(ow_module module, ow_block block);
void ow_jump_indirect(ow_module module, ow_value address, ow_block_list targets);
void ow_unreachable(ow_module module);
void ow_trap(ow_module module);
/* A struct, union or array is given and returned by its address. */
ow_value ow_call(ow_module module, ow_symbol function, ow_value_list arguments);
ow_value ow_call_indirect(ow_module module, ow_signature signature, ow_value address, ow_value_list arguments);
void ow_tail_call(ow_module module, ow_symbol function, ow_value_list arguments);
void ow_tail_call_indirect(ow_module module, ow_signature signature, ow_value address, ow_value_list arguments);
void ow_ret(ow_module module, ow_value value);
void ow_ret_void(ow_module module);
ow_value ow_variadic_start(ow_module module);
ow_value ow_variadic_argument(ow_module module, ow_value list, ow_type ty);
ow_value ow_integer(ow_module module, ow_type ty, int64_t value);
/* Any scalar or vector, by its bits. */
ow_value ow_constant(ow_module module, ow_type ty, uint64_t low, uint64_t high);
ow_value ow_f32(ow_module module, float value);
ow_value ow_f64(ow_module module, double value);
ow_value ow_binary(ow_module module, ow_binary_operation operation, ow_value left, ow_value right);
ow_value ow_unary(ow_module module, ow_unary_operation operation, ow_value operand);
ow_value ow_float_remainder(ow_module module, ow_value left, ow_value right);
/* The result, and whether it overflowed. */
ow_value_pair ow_overflowing(ow_module module, ow_binary_operation operation, ow_type ty, ow_value left, ow_value right);
ow_value ow_compare(ow_module module, ow_comparison comparison, ow_value left, ow_value right);
ow_value ow_select(ow_module module, ow_value condition, ow_value if_true, ow_value if_false);
ow_value ow_convert(ow_module module, ow_conversion conversion, ow_value value, ow_type ty);
ow_value ow_lane(ow_module module, ow_value vector, uint32_t index);
ow_value ow_with_lane(ow_module module, ow_value vector, uint32_t index, ow_value value);
ow_value ow_splat(ow_module module, ow_type ty, ow_value value);
ow_value ow_shuffle(ow_module module, ow_value first, ow_value second, ow_uint32_list lanes);
/* An intrinsic of LLVM's, with two results at most. */
ow_value_pair ow_intrinsic(ow_module module, const char *name, ow_type_list results, ow_value_list operands);
/* Inline assembly as LLVM writes it, with two results at most. */
ow_value_pair ow_assembly(ow_module module, const char *text, const char *constraints, ow_type_list results, ow_value_list operands);
ow_variable ow_variable_new(ow_module module, ow_type ty);
ow_value ow_get(ow_module module, ow_variable variable);
void ow_set(ow_module module, ow_variable variable, ow_value value);
ow_value ow_address(ow_module module, ow_symbol symbol);
ow_value ow_allocate(ow_module module, ow_type ty);
ow_value ow_allocate_dynamic(ow_module module, ow_type element, ow_value count);
ow_value ow_save_stack(ow_module module);
void ow_restore_stack(ow_module module, ow_value mark);
void ow_start_lifetime(ow_module module, ow_value address);
void ow_end_lifetime(ow_module module, ow_value address);
ow_value ow_load(ow_module module, ow_type ty, ow_value address);
void ow_store(ow_module module, ow_value value, ow_value address);
ow_value ow_volatile_load(ow_module module, ow_type ty, ow_value address);
void ow_volatile_store(ow_module module, ow_value value, ow_value address);
void ow_copy(ow_module module, ow_type ty, ow_value destination, ow_value source);
ow_value ow_offset(ow_module module, ow_value address, int64_t bytes);
ow_value ow_field(ow_module module, ow_type ty, ow_value address, uint64_t index);
ow_value ow_element(ow_module module, ow_type element, ow_value address, ow_value index);
ow_value ow_atomic_load(ow_module module, ow_type ty, ow_value address, ow_memory_order order);
void ow_atomic_store(ow_module module, ow_value value, ow_value address, ow_memory_order order);
ow_value ow_atomic_update(ow_module module, ow_atomic_operation operation, ow_value address, ow_value operand, ow_memory_order order);
/* What was there, and whether it wrote. */
ow_value_pair ow_compare_exchange(ow_module module, ow_value address, ow_value expected, ow_value desired, ow_memory_order order);
void ow_fence(ow_module module, ow_memory_order order);
void ow_signal_fence(ow_module module, ow_memory_order order);
void ow_set_personality(ow_module module, ow_symbol routine);
/* With a null block, exceptions leave the function. Gives the former setting. */
ow_block ow_unwind_to(ow_module module, ow_block pad);
/* The exception's object and selector. A null symbol catches everything. */
ow_value_pair ow_landing_pad(ow_module module, bool is_cleanup, ow_symbol_list catches);
ow_value ow_is_caught_as(ow_module module, ow_value object, ow_value selector, ow_symbol type_info);
void ow_resume(ow_module module, ow_value object, ow_value selector);
void ow_set_line(ow_module module, uint32_t line, uint16_t column);
void ow_set_file(ow_module module, ow_source_file file);
void ow_enter_scope(ow_module module);
void ow_leave_scope(ow_module module);
ow_variable ow_named_variable(ow_module module, const char *name, ow_type ty);
ow_variable ow_named_parameter(ow_module module, const char *name, uint32_t index);
ow_value ow_named_allocation(ow_module module, const char *name, ow_type ty);

#ifdef __cplusplus
}
#endif

#endif
