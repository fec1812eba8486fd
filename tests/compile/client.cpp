// Two models in one program: the totals of support/compiling.py, and a quantised ReLU.
#include <array>
#include <cassert>
#include <future>
#include <memory>
#include <string_view>

#include "relu.h"
#include "totals.h"

static float run_totals() {
    totals_session *opened = nullptr;
    assert(totals_open(&opened, nullptr) == TOTALS_OK);
    std::unique_ptr<totals_session, decltype(&totals_close)> session(opened, totals_close);
    std::array<int64_t, 3> shape{1, 2, 1};
    std::array<int64_t, 2> ids{1, 2};
    std::array<float, 2> weights{1, 10};
    std::array<float, 8> rows;
    std::array<float, 4> total;
    const void *inputs[] = {ids.data(), weights.data()};
    void *outputs[] = {rows.data(), total.data()};
    for (int input = 0; input < totals_input_count(); input++)
        assert(totals_set_shape(opened, input, shape.data()) == TOTALS_OK);
    assert(totals_run(opened, inputs, outputs) == TOTALS_OK);
    return total[0];
}

static std::array<int8_t, 3> run_relu() {
    relu_options options{};
    options.threads = 2;
    relu_session *opened = nullptr;
    assert(relu_open(&opened, &options) == RELU_OK);
    std::unique_ptr<relu_session, decltype(&relu_close)> session(opened, relu_close);
    std::array<int8_t, 3> values{-100, -3, 100};
    const void *input = values.data();
    void *output = values.data();
    assert(relu_run(opened, &input, &output) == RELU_OK);
    return values;
}

int main() {
    const relu_tensor &x = *relu_input(0);
    assert(std::string_view(x.name) == "model_x */ \"\\\n?\?/ %s \xc3\xa9");
    assert(x.type == RELU_INT8 && x.scale_count == 1 && x.quantized_axis == -1);
    assert(x.scales[0] == 0.25f && x.zero_points[0] == -5);
    auto total = std::async(std::launch::async, run_totals);
    assert((run_relu() == std::array<int8_t, 3>{-5, -3, 100}));
    assert(total.get() == 1 + 4 + 80);
}
