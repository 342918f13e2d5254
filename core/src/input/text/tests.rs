use super::*;
use crate::ir::analysis::ControlFlow;
use crate::ir::validate;
use crate::ir::{Clause, Definition, Function, FunctionFlags, Opcode, Referent};

fn options() -> Options {
    Options { target: Some(Architecture::X86_64), ..Options::default() }
}

fn read(text: &str) -> Result<(Module, Vec<Function>, Vec<Error>)> {
    let (module, source) = read_module(text.as_bytes(), &options(), crate::target::input_table)?;
    let (mut scratch, mut checks, mut functions) = (Scratch::default(), validate::Scratch::default(), Vec::new());
    for id in module.functions.ids() {
        let mut function = Function::default();
        source.read_body(&module, id, &mut function, &mut scratch)?;
        validate::validate(&module, &function, &mut ControlFlow::default(), &mut checks)?;
        functions.push(function);
    }
    Ok((module, functions, checks.warnings))
}

fn listing(text: &str) -> String {
    let (module, functions, _) = read(text).unwrap_or_else(|error| panic!("{error} in:\n{text}"));
    functions.iter().map(|function| function.listing(&module)).collect()
}

fn in_function(body: &str) -> String {
    format!("@g = global [4 x i32] zeroinitializer\ndefine void @f(i64 %a, i1 %c, ptr %p) {{\n{body}\nret void\n}}\n")
}

/// The instructions of a function of one block, without their names and the `ret`.
fn instructions(body: &str) -> Vec<String> {
    let listing = listing(&in_function(body));
    let lines = listing.lines().skip(1).map(|line| line.rsplit(" = ").next().unwrap().trim().to_owned());
    lines.filter(|line| line != "Return").collect()
}

/// `^` marks the line that the error must name.
#[track_caller]
fn assert_refused(marked: &str, message: &str) {
    let text = marked.replace('^', "");
    let error = read(&text).err().unwrap_or_else(|| panic!("accepted:\n{text}"));
    let line_of = |offset: usize| text[..offset].matches('\n').count();
    assert!(error.message().contains(message), "`{error}` does not say `{message}`");
    assert_eq!(error.offset().map(line_of), marked.find('^').map(line_of), "`{error}` in:\n{marked}");
}

#[test]
fn every_version_gives_the_same_code() {
    let pairs = [
        (
            "%n = type { %n*, void (%n)*, [2 x %n]* }
             define i8** @f(%n* %p) { %q = getelementptr %n, %n* %p, i64 1 %r = bitcast %n* %q to i8** ret i8** %r }",
            "define ptr @f(ptr %p) { %q = getelementptr nuw i8, ptr %p, i64 24 ret ptr %q }",
        ),
        (
            "declare void @llvm.dbg.value(metadata, metadata, metadata) !0 = !{} define void @f(i8 %a) {
             call void @llvm.dbg.value(metadata i8 %a, metadata !0, metadata !DIExpression()), !dbg !0 ret void }",
            "!0 = !{} define void @f(i8 %a) { #dbg_value(i8 %a, !0, !DIExpression(), !0) ret void }",
        ),
        (
            "define void @f(i8* nocapture %p) readnone argmemonly { ret void }",
            "define void @f(ptr captures(none) initializes((0, 16)) writable dead_on_unwind dead_on_return %p)
             memory(argmem: read) { ret void }",
        ),
        (
            "define i1 @f(i8 %a) { %b = or i8 %a, 1 %c = zext i8 %b to i32 %d = trunc i32 %c to i16
             %e = icmp ult i16 %d, 2 ret i1 %e }",
            "define i1 @f(i8 range(i8 0, 9) %a) { %b = or disjoint i8 %a, 1 %c = zext nneg i8 %b to i32
             %d = trunc nuw nsw i32 %c to i16 %e = icmp samesign ult i16 %d, 2 ret i1 %e }",
        ),
        (
            "declare void @llvm.lifetime.end.p0i8(i64, i8*) define void @f() { %s = alloca i32
             %b = bitcast i32* %s to i8* call void @llvm.lifetime.end.p0i8(i64 4, i8* %b) ret void }",
            "define void @f() { %s = alloca i32 call void @llvm.lifetime.end.p0(ptr %s) ret void }",
        ),
        (
            "@t = thread_local global i8 0 define i8 @f() { %v = load i8, i8* @t ret i8 %v }",
            "@t = thread_local global i8 0 define i8 @f() { %p = call ptr @llvm.threadlocal.address.p0(ptr @t)
             %v = load i8, ptr %p ret i8 %v }",
        ),
    ];
    let unnumbered =
        |text: &str| listing(text).split('%').map(|rest| rest.trim_start_matches(char::is_numeric)).collect::<String>();
    for (old, new) in pairs {
        assert_eq!(unnumbered(old), unnumbered(new));
    }
    let splat = listing("define <2 x i32> @f() { ret <2 x i32> splat (i32 7) }");
    assert_eq!(splat, listing("define <2 x i32> @f() { ret <2 x i32> <i32 7, i32 7> }"));
}

#[test]
fn an_older_data_layout_is_obeyed() {
    for (entry, size) in [("", 24), ("-i128:128", 32)] {
        let layout = format!("target datalayout = \"e-m:e-i64:64{entry}-f80:128-n8:16:32:64-S128\"");
        let (module, ..) = read(&format!("{layout} @g = global {{ i8, i128 }} zeroinitializer")).unwrap();
        assert_eq!(module.variables.first().unwrap().data.size, size);
    }
}

#[test]
fn bodies_are_found_however_the_file_is_saved() {
    let plain = "define { i8 } @f() prefix { i8 } { i8 1 } {\n  call void asm \"}\", \"\"() ; } \" {\n  ret { i8 } \
                 { i8 2 }\n}\n!0 = !DIFile(filename: \")\" ; )\n)\ndefine void @\"}\"() {\n\"{\":\n  ret void\n}\n";
    let one_line = plain.lines().map(|line| line.split(';').next().unwrap()).collect::<Vec<_>>().join(" ");
    let others = [plain.replace('\n', "\r\n"), plain.replace('\n', "\r"), format!("\u{feff}{plain}; end")];
    for text in others.into_iter().chain([plain.replace("  ", "\t"), one_line]) {
        assert_eq!(listing(&text), listing(plain));
    }
}

#[test]
fn summaries_and_use_list_orders_are_passed_over() {
    let extras = "^0 = module: (path: \"a\", hash: (0, 0)) ^1 = flags: 8 uselistorder ptr @f, { 1, 0 }";
    let plain = "define void @f(i8 %a) { ret void }";
    assert_eq!(listing(&(plain.replace('}', "uselistorder i8 %a, { 1, 0 } }") + extras)), listing(plain));
}

#[test]
fn addresses_become_offsets_and_indices() {
    let address = |indices: &str| instructions(&format!("%r = getelementptr {indices}\nstore i8 0, ptr %r"));
    assert_eq!(address("{ i8, i64 }, ptr %p, i32 -1, i32 1")[0], "Offset %2, -8");
    assert_eq!(address("{ i8, i64 }, ptr %p, i64 %a, i32 1")[0], "Index %2, %0 << 4, 8");
    assert_eq!(address("[6 x i64], ptr %p, i64 %a")[..2], ["Multiply %0, 6", "Index %2, %4 << 3, 0"]);
    assert_eq!(address("i8, ptr %p, i1 %c")[0], "SignExtend %1");
    assert_eq!(address("[4 x i32], ptr @g, i64 0, i64 3"), ["Store @g+12, 0"]);
    assert_eq!(address("[4 x i32], ptr %p, i64 0, i64 0"), ["Store %2, 0"]);
}

#[test]
fn phis_become_parameters_and_targets_are_distinct() {
    let text = "define i64 @f(i8 %s) { switch i8 %s, label %b [ i8 1, label %c i8 2, label %c ], !prof !0
                b: br label %c
                c: %r = phi i64 [ ptrtoint (ptr @f to i64), %b ], [ 5, %0 ], [ 5, %0 ] ret i64 %r }
                !0 = !{!\"branch_weights\", i32 0, i32 20, i32 30}";
    let expected =
        "block0(%0: i8):\n  %6: i64 = Bitcast @f\n  Switch %0 block1() block2(5)\nblock1():\n  Jump  block2(%6)\n";
    assert!(listing(text).starts_with(expected), "{}", listing(text));
    let weights: Vec<u32> = read(text).unwrap().1[0].edges[..2].iter().map(|edge| edge.weight).collect();
    assert_eq!(weights, [1, 50]);
}

#[test]
fn unreachable_blocks_are_emptied() {
    let listing = listing(&in_function("ret void\nloop: %x = add i8 %x, 1 %y = bitcast ptr %y to ptr br label %loop"));
    assert_eq!(listing.matches("Unreachable").count(), 2);
    assert!(!listing.contains("Add"));
}

#[test]
fn an_invoke_gets_its_own_successors() {
    let (_, functions, _) = read(
        "@type = external global i8 define i32 @f() personality ptr @f { %r = invoke i32 @f() to label %n unwind label %u
         n: ret i32 %r
         u: %e = landingpad { ptr, i32 } catch ptr @type catch ptr null resume { ptr, i32 } %e }",
    )
    .unwrap();
    let function = &functions[0];
    let openings: Vec<Opcode> =
        function.blocks.ids().map(|block| function[function.instructions(block)[0]].opcode).collect();
    assert_eq!(openings, [Opcode::Invoke, Opcode::InvokeResult, Opcode::Caught, Opcode::Return, Opcode::Resume]);
    let handler = &function.exceptions.handlers[function.calls.first().unwrap().handler];
    assert_eq!(handler.clauses, [Clause::Catch(1), Clause::Catch(2)]);
    assert_eq!(function.exceptions.type_infos, [Some(SymbolId(0)), None]);
}

#[test]
fn one_stray_lifetime_marker_drops_them_all() {
    let slot = "%s = alloca i8 call void @llvm.lifetime.end(ptr %s)";
    assert_eq!(instructions(slot), ["LifetimeEnd slot0"]);
    assert!(instructions(&format!("{slot} call void @llvm.lifetime.start(ptr %p)")).is_empty());
}

#[test]
fn initializers_are_laid_out() {
    let data =
        |constant: &str| read(&format!("@g = global {constant}")).unwrap().0.variables.first().unwrap().data.clone();
    assert_eq!(data("{ i8, i16, [9 x i8] } { i8 -1, i16 258, [9 x i8] zeroinitializer }").bytes, [255, 0, 2, 1]);
    assert_eq!(data("<{ i8, [3 x i8] }> <{ i8 1, [3 x i8] c\"a\\0A\\\\\" }>").bytes, b"\x01a\n\\");
    assert_eq!(data("<3 x i3> <i3 1, i3 0, i3 -1>").bytes, [0b1100_0001, 1]);
    assert_eq!(data("i128 -18446744073709551617").bytes, (-(1i128 << 64) - 1).to_le_bytes());
    assert_eq!(data("float 1.5e+00").bytes, 1.5f32.to_le_bytes());
    assert_eq!(data("x86_fp80 0xK3FFF8000000000000001").bytes, [1, 0, 0, 0, 0, 0, 0, 0x80, 0xff, 0x3f]);
    assert_eq!(data("fp128 0xL00000000000000013FFF000000000000").bytes, (0x3fff_u128 << 112 | 1).to_le_bytes());
    let relative = "i32 trunc (i64 sub (i64 ptrtoint (ptr getelementptr (i16, ptr @h, i64 3) to i64), \
                    i64 ptrtoint (ptr @g to i64)) to i32) @h = external global i8";
    let [relocation] = data(relative).relocations[..] else { panic!() };
    assert_eq!((relocation.size, relocation.addend), (4, 6));
    assert_eq!(
        (relocation.target, relocation.relative_to),
        (Referent::Symbol(SymbolId(1)), Some(Referent::Symbol(SymbolId(0))))
    );
}

#[test]
fn symbols_keep_their_features() {
    let (module, ..) = read(
        r#"module asm ".weak f; .symver f, f@V1" $f = comdat any
           @b = alias i8, getelementptr (i8, ptr @a, i64 1) @a = alias i8, getelementptr (i8, ptr @v, i64 2)
           @v = global i32 1, section "own" @i = ifunc void (), ptr @f
           @llvm.used = appending global [1 x ptr] [ptr @v], section "llvm.metadata"
           @llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 7, ptr @f, ptr @v }]
           define ptr @f() "branch-target-enforcement"="false" comdat { ret ptr null }
           !llvm.module.flags = !{!0, !1} !0 = !{i32 8, !"branch-target-enforcement", i32 1}
           !1 = !{i32 8, !"sign-return-address", i32 1}"#,
    )
    .unwrap();
    let [b, _, v, i, f] = [0, 1, 2, 3, 4].map(SymbolId);
    assert_eq!(module.symbols[b].definition, Definition::Alias { target: v, offset: 3, size: 1 });
    assert_eq!(module.symbols[i].definition, Definition::IndirectFunction { resolver: f });
    assert!(module.symbols[v].is_retained && module.symbols[f].comdat.is_some());
    assert!(module.symbols[f].has_unseen_uses && !module.assembly.is_empty());
    assert_eq!((module.constructors[0].priority, module.constructors[0].associated), (7, Some(v)));
    assert_eq!(module.functions.first().unwrap().attributes.flags, FunctionFlags::SIGN_RETURN_ADDRESS);
}

#[test]
fn a_mismatched_convention_is_a_warning_with_both_places() {
    let text = "declare fastcc void @g() define void @f() { call void @g() ret void }";
    let [warning] = &read(text).unwrap().2[..] else { panic!() };
    assert_eq!((warning.offset(), warning.note().map(|note| note.1)), (text.find("call"), text.find("@g")));
}

#[test]
fn invalid_instructions_are_refused_at_their_line() {
    for (body, message) in [
        ("^%r = add i64 %a, %nowhere", "`%nowhere` is not defined"),
        ("^br label %nowhere", "`%nowhere` is not defined"),
        ("^load i8, ptr @nowhere", "`@nowhere` is not defined"),
        ("^load i8, ptr %p, !range !7", "`!7` is not defined"),
        ("%r = add i64 %a, 1\n^%r = add i64 %a, 2", "defined twice"),
        ("%1 = add i64 %a, 1\n^%1 = add i64 %a, 2", "out of order"),
        ("^%r = frobnicate i64 %a", "frobnicate"),
        ("^%r = add i32 %a, 1", "has type i64, but is used as i32"),
        ("^%r = fadd i64 %a, %a", "`fadd` cannot take (i64, i64)"),
        ("^%r = trunc i1 %c to i64", "`trunc` cannot take"),
        ("^%r = bitcast ptr %p to i64", "cannot turn ptr into i64"),
        ("^%r = store i8 0, ptr %p", "no value"),
        ("^ret i32 0", "where void is needed"),
        ("^getelementptr { i8 }, ptr %p, i64 0, i32 1", "number of fields"),
        ("^load i8, ptr %p, align 3", "power of two"),
        ("^store float 0.1, ptr %p", "a value of type float"),
        ("^%r = add i64 %r, 1", "every path"),
        ("br i1 %c, label %t, label %j\nt: %v = add i64 %a, 1 br label %j\nj:\n^add i64 %v, 1", "every path"),
        ("br label %j\n%v = add i64 %a, 1 br label %j\nj:\n^add i64 %v, 1", "every path"),
        ("br i1 %c, label %t, label %j\nt: br label %j\nj:\n^phi i8 [ 1, %t ]", "lacks an entry"),
        ("br label %j\nj:\n^phi i8 [ 1, %0 ], [ 1, %j ]", "not a block that branches"),
        ("br i1 %c, label %j, label %j\nj:\n^phi i8 [ 1, %0 ], [ 2, %0 ]", "two different values"),
        ("br label %j\nj: add i8 1, 1\n^phi i8 [ 1, %0 ]", "must come before"),
        ("^entry: br label %entry", "entry block"),
        ("^switch i8 0, label %b [ i8 1, label %b i8 257, label %b ]\nb:", "same case twice"),
        ("add i8 1, 1\n^b:", "terminator"),
        ("^call void @llvm.no.such.thing()", "`@llvm.no.such.thing` is not a supported intrinsic"),
        ("^call void @llvm.aarch64.isb(i32 15)", "not a supported intrinsic"),
        ("^call i64 @llvm.ctpop.i64(ptr %p, i1 %c)", "`llvm.ctpop` cannot take (ptr, i1)"),
        ("^call void (i8) %p(i16 1)", "where i8 is needed"),
        ("^musttail call void %p()", "parameter types"),
        ("^musttail call void %p(i64 0, i1 0, ptr %p)\nfence acquire", "followed by"),
        ("^call void %p() [ \"kcfi\"(i32 1) ]", "\"kcfi\" is not supported"),
        ("load i8, ptr ^addrspace(3) null", "`addrspace(3)`"),
        ("^load <vscale x 2 x i8>, ptr %p", "scalable"),
        ("^cleanuppad within none []", "`cleanuppad` is not supported"),
        ("^load [1000000000 x i8], ptr %p", "limit"),
        ("^alloca [1099511627776 x i8]", "limit"),
    ] {
        assert_refused(&in_function(body), message);
    }
}

#[test]
fn invalid_definitions_are_refused_at_their_line() {
    for (text, message) in [
        ("^@g = global %nowhere zeroinitializer", "`%nowhere` is not defined"),
        ("declare void @f()\n^@f = global i8 0", "defined twice"),
        ("^@g = global [3 x i8] [i8 1, i8 2]", "too few"),
        ("^%a = type { %b }\n%b = type [1 x %a]", "contains itself"),
        ("^@a = alias i8, ptr @b @b = alias i8, ptr @a", "back to itself"),
        ("^@g = internal hidden global i8 0", "local symbol"),
        ("^target datalayout = \"e-nonsense\"", "`nonsense`"),
        ("^@g = global i8193 0", "limit"),
        ("^@g = global [2305843009213693953 x i64] zeroinitializer", "limit"),
        ("^@g = global { [1099511627776 x i8], i8 } { [1099511627776 x i8] undef, i8 1 }", "limit"),
        ("^@g = global i64 mul (i64 ptrtoint (ptr @g to i64), i64 2)", "`mul` cannot be computed"),
        ("^!0 = !{!1}", "`!1` is not defined"),
        ("^declare void @f() #0", "`#0` is not defined"),
        ("define void @f() #0 { ret void }\n^attributes #0 = { safestack }", "`safestack` is not supported"),
        ("^define void @f() \"xray-instruction-threshold\"=\"1\" { ret void }", "xray-instruction-threshold"),
        ("^define void @f() gc \"shadow-stack\" { ret void }", "`gc \"shadow-stack\"` is not supported"),
        ("^declare x86_regcallcc void @f()", "x86_regcallcc"),
        ("!llvm.module.flags = !{!0}\n^!0 = !{i32 1, !\"Code Model\", i32 5}", "Code Model"),
        ("^int main(void) { return 0; }", "objwright cc"),
        ("\u{7f}ELF", "ELF file"),
    ] {
        assert_refused(text, message);
    }
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    let text = "define ptr @f(i8 %a) #0 {\n  ret ptr @g, !x !1\n}\n@g = global { [2 x i8] } { [2 x i8] c\"ab\" }\n\
                attributes #0 = { cold \"a\"=\"b\" }\n!1 = !{!2}\n!2 = !DIFile(filename: \"a\")";
    assert!(read(text).is_ok());
    assert!((1..text.len()).all(|length| read(&text[..length]).is_err()));
}

#[test]
fn deep_nesting_fits_a_small_stack() {
    let nested = |open: &str, core: &str, close: &str| open.repeat(50_000) + core + &close.repeat(50_000);
    let address = nested("getelementptr (i8, ptr ", "@g", ", i64 1)");
    let chain: String = (0..50_000).map(|index| format!("%t{index} = type {{ %t{} }}\n", index + 1)).collect();
    let texts = [
        format!("@g = global {} zeroinitializer", nested("{ ", "i8", " }")),
        format!("@g = external global {}", nested("void (", "i8", ")*")),
        format!("@g = global ptr {address}"),
        in_function(&format!("load i8, ptr {address}")),
        format!("!0 = {}", nested("!DIDerivedType(baseType: ", "null", ")")),
        chain + "%t50000 = type i8",
    ];
    let check = move || {
        texts.iter().for_each(|text| assert!(read(text).unwrap_err().message().contains("limit of 256 levels")));
        assert!(read(&format!("!0 = {}", nested("!{", "", "}"))).is_ok());
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(check).unwrap().join().unwrap();
}
