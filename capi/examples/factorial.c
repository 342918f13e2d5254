/* Builds a function, runs it in this process, and writes it to factorial.o.
 *
 *     cc factorial.c $(pkg-config --cflags --libs objwright) -o factorial && ./factorial
 */
#include <objwright.h>
#include <stdio.h>
#include <stdlib.h>

static void check(ow_error error) {
    if (error.id) {
        fprintf(stderr, "%s\n", ow_error_message(error));
        exit(1);
    }
}

static void build_factorial(ow_module m) {
    ow_type i64 = ow_scalar_type(m, OW_I64);
    ow_signature signature = ow_signature_new(m, OW_LIST(ow_type, i64), i64);
    ow_symbol factorial = ow_declare_function(m, "factorial", OW_LINKAGE_EXTERNAL, signature);

    check(ow_function_begin(m, factorial));
    ow_block small = ow_block_new(m), large = ow_block_new(m);
    ow_value n = ow_parameter(m, 0), one = ow_integer(m, i64, 1);
    ow_branch(m, ow_compare(m, OW_SIGNED_LESS_EQUAL, n, one), small, large);

    ow_switch_to(m, small);
    ow_ret(m, one);

    ow_switch_to(m, large);
    ow_value rest = ow_call(m, factorial, OW_LIST(ow_value, ow_binary(m, OW_SUBTRACT, n, one)));
    ow_ret(m, ow_binary(m, OW_MULTIPLY, n, rest));
    check(ow_function_finish(m));
}

int main(void) {
    ow_options defaults = {0};
    ow_module module;
    check(ow_module_new(NULL, &module));
    build_factorial(module);

    ow_jit jit;
    ow_loaded loaded;
    void *address;
    check(ow_jit_new(defaults, &jit));
    check(ow_jit_add_modules(jit, OW_LIST(ow_module, module), &loaded));
    check(ow_jit_lookup(jit, "factorial", &address));
    printf("%lld\n", (long long)((int64_t (*)(int64_t))address)(10));
    ow_jit_free(jit);

    ow_output output;
    check(ow_compile_module(module, defaults, &output));
    ow_bytes object = ow_output_bytes(output);
    FILE *file = fopen("factorial.o", "wb");
    if (!file || fwrite(object.items, 1, object.count, file) != object.count || fclose(file)) {
        perror("factorial.o");
        return 1;
    }
    ow_output_free(output);
    ow_module_free(module);
}
