// Math functions stay in vectors, and none calls a library.

// DEFINE: %{cpu} =
// DEFINE: %{type} =
// DEFINE: %{assembly} = sed s/FLOAT/%{type}/ %s | mp-opt --mp-to-x86=cpu=%{cpu} 2> %t.remarks \
// DEFINE:   | mlir-translate --mlir-to-llvmir \
// DEFINE:   | llc -O1 -mcpu=%{cpu} -mattr=-prefer-256-bit -relocation-model=pic -o %t.s
// DEFINE: %{no_library} = %{assembly} && not grep libm %t.remarks \
// DEFINE:   && grep call %t.s | not grep -v -E 'mp_rt_|\.call|\.run|\.L' \
// DEFINE:   && not grep -E 'vfn?m(add|sub)[0-9]+s[sd]' %t.s

// REDEFINE: %{cpu} = x86-64-v3
// REDEFINE: %{type} = f32
// RUN: %{no_library} && grep -q 'vfmadd...ps.*ymm' %t.s
// REDEFINE: %{type} = f64
// RUN: %{no_library} && grep -q 'vfmadd...pd.*ymm' %t.s

// REDEFINE: %{cpu} = x86-64-v4
// RUN: %{no_library} && grep -q 'vfmadd...pd.*zmm' %t.s
// REDEFINE: %{type} = bf16
// RUN: %{no_library} && grep -q 'vfmadd...ps.*zmm' %t.s

!f = FLOAT
!t = tensor<64x!f>

func.func @all(%in: !t, %powers: tensor<64xi32>) -> !t {
  %out = linalg.map ins(%in, %powers : !t, tensor<64xi32>) outs(%in : !t)
      (%x: !f, %n: i32, %unused: !f) {
    %0 = math.exp %x : !f
    %1 = math.exp2 %0 : !f
    %2 = math.expm1 %1 : !f
    %3 = math.tanh %2 : !f
    %4 = math.erf %3 : !f
    %5 = math.erfc %4 : !f
    %6 = math.rsqrt %5 : !f
    %7 = math.log %6 : !f
    %8 = math.log1p %7 : !f
    %9 = math.log2 %8 : !f
    %10 = math.log10 %9 : !f
    %11 = math.sin %10 : !f
    %12 = math.cos %11 : !f
    %13 = math.tan %12 : !f
    %14 = math.powf %13, %x : !f
    %15 = math.fpowi %14, %n : !f, i32
    %16 = math.sqrt %15 : !f
    %17 = math.floor %16 : !f
    %18 = math.fma %17, %x, %x : !f
    %19 = math.ceil %18 : !f
    %20 = math.copysign %19, %x : !f
    %21 = math.round %1 : !f
    %22 = math.roundeven %2 : !f
    %23 = math.trunc %3 : !f
    %24 = math.fma %20, %21, %22 : !f
    %25 = arith.addf %23, %24 : !f
    %26 = math.asin %25 : !f
    %27 = math.acos %26 : !f
    %28 = math.atan %27 : !f
    %29 = math.sinh %28 : !f
    %30 = math.cosh %29 : !f
    %31 = math.asinh %30 : !f
    %32 = math.acosh %31 : !f
    %33 = math.atanh %32 : !f
    %34 = math.cbrt %33 : !f
    %35 = math.atan2 %34, %x : !f
    linalg.yield %35 : !f
  }
  return %out : !t
}
