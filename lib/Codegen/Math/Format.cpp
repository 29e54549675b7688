// Written by scripts/fit_math.py. Do not edit.

#include "Format.h"

namespace mlir::mp::approx {

constexpr Format kF32 = {
    .width = 32,
    .fractionBits = 23,
    .bias = 127,
    .ln2 = {0x1.62e4p-1, 0x1.7f7d1cp-20},
    .log2e = {0x1.715476p+0, 0x1.4ae0cp-26},
    .log10e = {0x1.bcb7b2p-2, -0x1.5b235ep-27},
    .twoThirds = {0x1.555556p-1, -0x1.555556p-26},
    .halfPi = {0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50},
    .twoOverPi = {0x0, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0,
                  0xdb629599, 0x3c439041, 0xfe5163ab},
    .erfLimit = 4,
    .erfcCenter = 3,
    .angleLimit = 0x1p18,
    // exp(r) = 1 + r + r^2 P(r): 0.23 u
    .exp = {0x1.fffffep-2, 0x1.5554b4p-3, 0x1.5556f2p-5, 0x1.12256cp-7,
            0x1.6b9cdap-10},
    // erf(a) = a + a P(a^2): 0.024 u
    .erfNear = {0x1.06eba8p-3, -0x1.81273ep-2, 0x1.ce2ce6p-4, -0x1.b7f71ap-6,
                0x1.53f224p-8, -0x1.a3515ep-11, 0x1.4771fcp-14},
    // erf(a) = 1 - 2^P(a - 1): 0.076 u
    .erfFar = {-0x1.558eaep+1, -0x1.e75308p+1, -0x1.37661ap+0, -0x1.e90d68p-5,
               0x1.c8fbe4p-7, -0x1.37858ep-9, 0x1.99f318p-13},
    // erfc(a) = exp(-a^2) / (1 + a P(a / (a + erfcCenter) - 1/2)): 0.27 u
    .erfc = {0x1.8762dap+0, 0x1.583cf6p-1, -0x1.98619ap-2, -0x1.2edd22p-4,
             0x1.9dbf9ap-2, -0x1.fc7d98p-3, -0x1.1e4d7ep-2, 0x1.dcdabcp-2,
             0x1.ebe40cp-4, -0x1.666f14p-2},
    // 2 atanh(s) = 2 s + s^3 P(s^2): 0.014 u
    .log = {0x1.55557ap-1, 0x1.995ed4p-2, 0x1.31e0e2p-2},
    // 2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2): 0.00014 u
    .preciseLog = {0x1.999ap-2, 0x1.24528p-2, 0x1.dfa11ep-3},
    // sin(r) = r + r^3 P(r^2): 0.089 u
    .sin = {-0x1.555542p-3, 0x1.1105e4p-7, -0x1.98cc54p-13},
    // cos(r) = 1 + r^2 P(r^2): 0.0031 u
    .cos = {-0x1p-1, 0x1.555548p-5, -0x1.6c0adcp-10, 0x1.99861ep-16},
    // atan(t) = t + t^3 P(t^2): 0.044 u
    .atan = {-0x1.55553ep-2, 0x1.9991eap-3, -0x1.2420fap-3, 0x1.c092dep-4,
             -0x1.5820f8p-4, 0x1.da8a34p-5, -0x1.fe581cp-6, 0x1.652948p-7,
             -0x1.d5581ap-10},
};

constexpr Format kF64 = {
    .width = 64,
    .fractionBits = 52,
    .bias = 1023,
    .ln2 = {0x1.62e42fefa38p-1, 0x1.ef35793c7673p-45},
    .log2e = {0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56},
    .log10e = {0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57},
    .twoThirds = {0x1.5555555555555p-1, 0x1.5555555555555p-55},
    .halfPi = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54,
               -0x1.f1976b7ed8fbcp-110},
    .twoOverPi = {0x0,
                  0xa2f9836e4e441529,
                  0xfc2757d1f534ddc0,
                  0xdb6295993c439041,
                  0xfe5163abdebbc561,
                  0xb7246e3a424dd2e0,
                  0x6492eea09d1921c,
                  0xfe1deb1cb129a73e,
                  0xe88235f52ebb4484,
                  0xe99c7026b45f7e41,
                  0x3991d639835339f4,
                  0x9c845f8bbdf9283b,
                  0x1ff897ffde05980f,
                  0xef2f118b5a0a6d1f,
                  0x6d367ecf27cb09b7,
                  0x4f463f669e5fea2d,
                  0x7527bac7ebe5f17b,
                  0x3d0739f78a5292ea,
                  0x6bfb5fb11f8d5d08,
                  0x56033046fc7b6bab},
    .erfLimit = 6,
    .erfcCenter = 4,
    .angleLimit = 0x1p30,
    // exp(r) = 1 + r + r^2 P(r): 0.17 u
    .exp = {0x1.0000000000005p-1, 0x1.5555555555549p-3, 0x1.55555555521e4p-5,
            0x1.1111111116092p-7, 0x1.6c16c17ef5f93p-10, 0x1.a01a0181d870dp-13,
            0x1.a019a738c3382p-16, 0x1.71de703d818bcp-19, 0x1.28a210690497dp-22,
            0x1.ae8c17319cf8bp-26},
    // erf(a) = a + a P(a^2): 0.12 u
    .erfNear = {0x1.06eba8214db68p-3, -0x1.812746b03799ep-2,
                0x1.ce2f21a03f952p-4, -0x1.b82ce311ab3b3p-6,
                0x1.565bcceef732ap-8, -0x1.c02daeb683e31p-11,
                0x1.f9a2962b2510ap-14, -0x1.f4c81eddb4c38p-17,
                0x1.b96a67d1d9905p-20, -0x1.5b84bd44e2924p-23,
                0x1.d39ae96bac506p-27, -0x1.a14e4bd2708b1p-31},
    // erf(a) = 1 - 2^P(a - 1): 0.059 u
    .erfFar = {-0x1.558eada6637f3p+1, -0x1.e75328fe78c2cp+1,
               -0x1.37627e9b5d8edp+0, -0x1.eb313685d8958p-5,
               0x1.da57640d0b9f4p-7, -0x1.7603d98b7b96bp-9,
               0x1.6701aa72c543bp-12, 0x1.3e3e1d2a5f13cp-15,
               -0x1.492a7e20741e9p-15, 0x1.d42c148307056p-17,
               -0x1.9cca345fde8d1p-19, 0x1.3d1c66236d9b5p-22,
               0x1.67c859d61059ap-24, -0x1.9e0b3536f812bp-25,
               0x1.a6866cff2fc7p-27, -0x1.05b8cd0f9a49ap-29,
               0x1.7ad5c735b4029p-33, -0x1.ee4bf24aeda3ep-38},
    // erfc(a) = exp(-a^2) / (1 + a P(a / (a + erfcCenter) - 1/2)): 0.17 u
    .erfc = {0x1.9327b6de7e2f7p+0, 0x1.3459417b8a462p-1,  -0x1.1e3d70c716529p-1,
             0x1.2ee1bcef8f6e8p-2, 0x1.2a976d24ab07dp-3,  -0x1.16a558b7e920dp-1,
             0x1.26f49c23c6d8cp-1, -0x1.31693a61ee89ep-4, -0x1.61879b573fd7bp-1,
             0x1.0a43911e72dd7p+0, -0x1.a6f9a5352210ap-2, -0x1.daf869aba27ecp-1,
             0x1.c812933d82da7p+0, -0x1.f1264c569788ep-1, -0x1.410103676980cp+0,
             0x1.71cdcbef81072p+1, -0x1.dbd05e02cbb6bp+0, -0x1.7fdb086181f24p+0,
             0x1.176457b7f5263p+2, -0x1.0bb3d4e1eddd2p+2, -0x1.5e79f785e610ap+0,
             0x1.577152d10374fp+3, -0x1.964c375da18c5p+2, -0x1.bdde3f17a6abbp+3,
             0x1.08141fa547cffp+3, 0x1.518e5bc116c4ep+3},
    // 2 atanh(s) = 2 s + s^3 P(s^2): 0.011 u
    .log = {0x1.5555555555592p-1, 0x1.999999997feefp-2, 0x1.24924941e57d5p-2,
            0x1.c71c520fb2325p-3, 0x1.74663e18e1f04p-3, 0x1.39a1c57d12526p-3,
            0x1.2f054cc71c88dp-3},
    // 2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2): 6.9e-07 u
    .preciseLog = {0x1.9999999999996p-2, 0x1.2492492492f52p-2,
                   0x1.c71c71c5965adp-3, 0x1.745d182977fa9p-3,
                   0x1.3b1364bea7602p-3, 0x1.112070fc7dc4cp-3,
                   0x1.de3d203ff9672p-4, 0x1.eac88c5365f4dp-4},
    // sin(r) = r + r^3 P(r^2): 0.055 u
    .sin = {-0x1.5555555555541p-3, 0x1.111111110ec56p-7, -0x1.a01a019a8f608p-13,
            0x1.71de342b838b4p-19, -0x1.ae5d64b53f90fp-26,
            0x1.5d4932609d33bp-33},
    // cos(r) = 1 + r^2 P(r^2): 0.00093 u
    .cos = {-0x1p-1, 0x1.5555555555545p-5, -0x1.6c16c16c14328p-10,
            0x1.a01a019b4eec2p-16, -0x1.27e4f70cbd0cap-22,
            0x1.1ee9423046799p-29, -0x1.8f580d6c94607p-37},
    // atan(t) = t + t^3 P(t^2): 0.042 u
    .atan = {-0x1.5555555555526p-2,  0x1.99999999955b6p-3,
             -0x1.249249237f621p-3,  0x1.c71c717fd226p-4,
             -0x1.745d11aea715dp-4,  0x1.3b13669c84aafp-4,
             -0x1.110e513a6b65ap-4,  0x1.e1bba753c6c06p-5,
             -0x1.ae5e76c5f8dc6p-5,  0x1.82dae532d62e4p-5,
             -0x1.59a4229112a2cp-5,  0x1.2c2ea4755ea03p-5,
             -0x1.e9faef4f1fba9p-6,  0x1.683ddcf27c103p-6,
             -0x1.c791d0f115726p-7,  0x1.d7bbfd976d278p-8,
             -0x1.7a3c82002c6cap-9,  0x1.b3fee02c6cec9p-11,
             -0x1.3f39d1b798672p-13, 0x1.bbf33b943b5d8p-17},
};

} // namespace mlir::mp::approx
