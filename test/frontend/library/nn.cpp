#include "library/expect.h"

namespace top::test {

TEST_CASE("activations and their derivatives") {
  const Array x = literal("5xf32=-100,-1.5,0,2,100");
  const auto slopes = [&](Array (*f)(const Operand&)) {
    return grad([f](const Array& t) { return sum(f(t)); })(x);
  };
  expect(relu(x), "5xf32=0,0,0,2,100");
  expect(slopes(relu), "5xf32=0,0,0,1,1");
  expect(relu6(x), "5xf32=0,0,0,2,6");
  expect(slopes(relu6), "5xf32=0,0,0,1,0");
  expect(leaky_relu(x), "5xf32=-1,-0.015,0,2,100");
  expect(slopes(leaky_relu), "5xf32=0.01,0.01,1,1,1");
  expect(elu(x), "5xf32=-1,-0.7768698,0,2,100");
  expect(slopes(elu), "5xf32=0,0.2231302,1,1,1");
  expect(selu(x), "5xf32=-1.758099,-1.365814,0,2.101402,105.0701");
  expect(gelu(x), "5xf32=-0,-0.1004284,0,1.954598,100");
  expect(slopes(gelu), "5xf32=0,-0.1277108,0.5,1.086099,1");
  expect(sigmoid(x), "5xf32=0,0.1824255,0.5,0.880797,1");
  expect(log_sigmoid(x), "5xf32=-100,-1.701413,-0.6931472,-0.126928,-0");
  expect(slopes(log_sigmoid), "5xf32=1,0.8175745,0.5,0.1192029,0");
  expect(silu(x), "5xf32=-0,-0.2736383,0,1.761594,100");
  expect(softplus(x), "5xf32=0,0.2014133,0.6931472,2.126928,100");
  expect(slopes(softplus), "5xf32=0,0.1824255,0.5,0.880797,1");
  expect(soft_sign(x), "5xf32=-0.990099,-0.6,0,0.6666667,0.990099");
  expect(mish(x), "5xf32=-0,-0.2980997,0,1.943959,100");
  expect(slopes(mish), "5xf32=0,-0.06409784,0.6,1.069318,1");
  expect(hard_tanh(x), "5xf32=-1,-1,0,1,1");
  expect(hard_sigmoid(x), "5xf32=0,0.25,0.5,0.8333334,1");
  expect(gelu(x, false), "5xf32=-0,-0.1002108,0,1.9545,100");
  expect(leaky_relu(x, 0.2), "5xf32=-20,-0.3,0,2,100");
  expect(relu(literal("f32=nan")), "f32=nan");
}

TEST_CASE("softmax and normalisation") {
  const Array x = literal("2x3xf32=1000,1001,-inf,-1,0,3");
  const Array labels = literal("2xi32=1,0");
  expect(softmax(x), "2x3xf32=0.2689414,0.7310586,0,0.01714783,0.04661262,0.9362395");
  expect(nn::log_softmax(x, 0), "2x3xf32=0,0,-inf,-1001,-1001,0");
  expect(glu(ramp({4})), "2xf64=0,0.28140928058");
  expect(standardize(ramp({2, 3}), 0), "2x3xf64=0.99997666721,0.99991922046,-0.99998199829,-0."
                                       "99997666721,-0.99991922046,0.99998199829");
  expect(layer_norm(ramp({3}), 2, arange(3.0)), "3xf64=-0.91229273554,3.7746769639,0.13761577165");
  expect(rms_norm(ramp({3}), 2), "3xf64=0,3.354510824,-0.86442050146");
  expect(one_hot(labels * 3, 3), "2x3xf32=0,0,0,1,0,0");
  expect(softmax_cross_entropy(x, labels), "2xf32=0.3132616,4.065884");
  expect(softmax_cross_entropy(x, one_hot(labels, 3)), "2xf32=0.3132616,4.065884");
  expect(softmax_cross_entropy(x, labels + 2)[0], "f32=nan");
  // The squares of these overflow a half.
  expect(rms_norm(literal("2xf16=300,-300"), 1), "2xf16=1,-1");
}

TEST_CASE("convolution and pooling") {
  expect(conv(ramp({1, 2, 4}), ramp({2, 2, 3})),
         "1x2x2xf64=0.42694518046,-1.595470452,-1.2998840258,-0.24975445171");
  expect(conv(ramp({1, 1, 4, 5}), ramp({1, 1, 3, 2}), {.strides = {2, 2}, .padding = "SAME"}),
         "1x1x2x3xf64=0.83329394274,-1.1482969264,-0.58156210993,-1.0535551684,0.71625041533,-0."
         "19761706113");
  expect(conv(ramp({1, 3, 2, 4}), ramp({2, 2, 2, 4}),
              {.layout = {"NHWC", "HWIO", "NWCH"}, .groups = 2}),
         "1x1x4x2xf64=2.7686620465,1.8481286286,-0.86948323671,1.8160809193,2.7617232626,1."
         "8348738619,-0.87978998649,1.8179690899");
  expect(conv(ramp({2, 1, 3}), ramp({1, 1, 2}),
              {.padding = {{2, -1}}, .input_dilation = 2, .kernel_dilation = 3}),
         "2x1x3xf64=0,0.98339909629,0,0,0.4899948227,0");
  expect(max_pool(ramp({2, 5}), {1, 2}),
         "2x2xf64=0.99166481045,-0.25554110203,0.79848711262,0.85916181486");
  expect(min_pool(ramp({4}) + 2, 3, {.strides = 1, .padding = "SAME"}),
         "4xf64=2,1.744458898,1.0741853177,1.0741853177");
  expect(avg_pool(ramp({3, 3}), {2, 2}, {.padding = "SAME"}),
         "2x2xf64=0.13999086982,0.13573650265,-0.32950294996,0.21479045371");
  expect(grad([](const Array& x) { return sum(max_pool(x, 2)); })(ones({4})), "4xf32=1,0,1,0");
  expect(convolve(ramp({4}), ramp({2}) + 1),
         "5xf64=0,0.99166481045,1.7195228047,-1.4347669029,-1.8439125238");
  expect(convolve(ramp({2}) + 1, ramp({4}), "same"),
         "4xf64=0,0.99166481045,1.7195228047,-1.4347669029");
  expect(convolve(ramp({4}), ramp({3}), "valid"), "2xf64=0.98339909629,-0.50682223701");
  const Array x = ramp({1, 2, 4});
  CHECK_FAILS(shape_mismatch, "channels", conv(x, ramp({1, 3, 2})));
  CHECK_FAILS(invalid_argument, "strides", conv(x, x, {.strides = 0}));
  CHECK_FAILS(invalid_argument, "FULL", conv(x, x, {.padding = "FULL"}));
  CHECK_FAILS(invalid_argument, "NHC", conv(x, x, {.layout = {"NWC", "WIO", "NHC"}}));
  CHECK_FAILS(rank_mismatch, "window", max_pool(x, {2, 2}));
}

TEST_CASE("normalising does not overflow") {
  const Array x = literal("2x2xf32=3e30,-3e30,3,-3");
  expect(rms_norm(x, 1, 0), "2x2xf32=1,-1,1,-1");
  expect(standardize(x, -1, 0), "2x2xf32=1,-1,1,-1");
  expect(rms_norm(literal("2xf64=1e300,-1e300"), 2), "2xf64=2,-2");
  const auto first = [](const Array& t) { return rms_norm(t, 1e30)[0]; };
  expect(grad(first)(literal("2xf32=1e30,1e30")), "2xf32=0.5,-0.5");
}

} // namespace top::test
