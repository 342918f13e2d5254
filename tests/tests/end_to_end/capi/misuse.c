/* Each mistake is an error that says what was wrong. */
#include <assert.h>
#include <objwright.h>
#include <stdio.h>
#include <string.h>

static void ok(ow_error error) {
    if (error.id) fprintf(stderr, "%s\n", ow_error_message(error));
    assert(!error.id);
}

static void fails(ow_error error, ow_kind kind, const char *words) {
    const char *message = ow_error_message(error);
    if (!strstr(message, words)) fprintf(stderr, "`%s` lacks `%s`\n", message, words);
    assert(error.id && ow_error_kind(error) == kind && strstr(message, words));
    assert(ow_error_free(error) && !ow_error_free(error));
}

static void begin(ow_module m, const char *name) {
    ow_type i64 = ow_scalar_type(m, OW_I64);
    ok(ow_function_begin(m, ow_declare_function(m, name, OW_LINKAGE_WEAK, ow_signature_new(m, OW_LIST(ow_type, i64), i64))));
}

static ow_module begun(void) {
    ow_module m;
    ok(ow_module_new(NULL, &m));
    begin(m, "f");
    return m;
}

static ow_bytes text(const char *ir) { return (ow_bytes){ir, strlen(ir)}; }

int main(void) {
    ow_options defaults = {0};
    ow_output output;

    ow_module m = begun();
    ow_value old = ow_parameter(m, 0);
    assert(ow_type_of(m, old).id == ow_scalar_type(m, OW_I64).id);
    fails(ow_compile_module(m, defaults, &output), OW_ERROR_MISUSE, "not finished");
    ow_ret(m, old);
    ok(ow_function_finish(m));
    begin(m, "g");
    ow_parameter(m, 0);
    ow_ret(m, old);
    fails(ow_function_finish(m), OW_ERROR_MISUSE, "ow_ret: the ow_value");
    fails(ow_compile_module(m, defaults, &output), OW_ERROR_MISUSE, "ow_ret: the ow_value");
    assert(ow_module_free(m) && !ow_module_free(m) && !ow_block_new(m).id);
    fails(ow_module_check(m), OW_ERROR_MISUSE, "ow_module");

    m = begun();
    ow_ret(m, (ow_value){ow_current_block(m).id});
    fails(ow_module_check(m), OW_ERROR_MISUSE, "ow_value");
    assert(!ow_jit_free((ow_jit){m.id}) && ow_module_free(m));

    m = begun();
    ow_unary(m, (ow_unary_operation)999, ow_parameter(m, 0));
    fails(ow_module_check(m), OW_ERROR_MISUSE, "999 is no ow_unary_operation");
    m = begun();
    ow_call(m, ow_find_symbol(m, "f"), (ow_value_list){NULL, 1});
    fails(ow_module_check(m), OW_ERROR_MISUSE, "list");
    m = begun();
    ow_ret(m, ow_f64(m, 1));
    fails(ow_function_finish(m), OW_ERROR_INPUT, "`f`");
    fails(ow_module_new(NULL, NULL), OW_ERROR_MISUSE, "null");

    ow_error error = ow_compile(text("define void @f() { nonsense }"), defaults, &output);
    assert(ow_error_offset(error) == 19 && !output.id);
    ow_error_free(error);

    ow_jit jit;
    ow_loaded first, second;
    void *f;
    ok(ow_jit_new(defaults, &jit));
    ok(ow_jit_add(jit, text("define weak i64 @f(i64 %x) { ret i64 0 }"), &first));
    ok(ow_jit_lookup(jit, "f", &f));
    m = begun();
    ow_value x = ow_parameter(m, 0);
    ow_value_pair sum = ow_overflowing(m, OW_ADD, ow_scalar_type(m, OW_I64), x, x);
    ow_ret(m, ow_select(m, sum.second, x, sum.first));
    ok(ow_function_finish(m));
    ok(ow_jit_replace_module(jit, m, &second));
    ok(ow_jit_unload(jit, first));
    fails(ow_jit_unload(jit, first), OW_ERROR_MISUSE, "ow_loaded");
    int64_t (*twice)(int64_t) = f;
    assert(twice(4) == 8 && twice(INT64_MAX) == INT64_MAX);
    fails(ow_jit_define(jit, NULL, f), OW_ERROR_MISUSE, "null");
    assert(ow_jit_free(jit));
    fails(ow_jit_lookup(jit, "f", &f), OW_ERROR_MISUSE, "ow_jit");
}
