// RLtools' PPO on its own Pendulum. `rltools_speed.py` builds it, and gives the settings as macros.
// Usage: rltools_ppo FIRST_SEED RUNS. It prints each run's steps, seconds and greedy return.

#include <rl_tools/operations/cpu_mux.h>
// The next two must precede the layers and the models, or those would not use OpenBLAS.
#include <rl_tools/nn/optimizers/adam/instance/operations_generic.h>
#include <rl_tools/nn/operations_cpu_mux.h>
#include <rl_tools/rl/environments/pendulum/operations_generic.h>
#include <rl_tools/rl/algorithms/ppo/loop/core/operations_generic.h>
#include <rl_tools/rl/utils/evaluation/operations_generic.h>

#include <chrono>
#include <cstdio>
#include <memory>

namespace rlt = rl_tools;
namespace ppo = rlt::rl::algorithms::ppo;
namespace evaluation = rlt::rl::utils::evaluation;

using Device = rlt::devices::DEVICE_FACTORY<>;
using Index = Device::index_t;
using Random = Device::SPEC::RANDOM::ENGINE<>;
using Floats = rlt::numeric_types::Policy<float>;
using Pendulum = rlt::rl::environments::Pendulum<rlt::rl::environments::pendulum::Specification<float, Index>>;

struct Settings : ppo::loop::core::DefaultParameters<Floats, Index, Pendulum> {
    static constexpr Index ACTOR_HIDDEN_DIM = OUR_WIDTH, CRITIC_HIDDEN_DIM = OUR_WIDTH;
    static constexpr Index N_ENVIRONMENTS = OUR_ENVIRONMENTS;
    static constexpr Index ON_POLICY_RUNNER_STEPS_PER_ENV = OUR_STEPS_PER_UPDATE / OUR_ENVIRONMENTS;
    static constexpr Index BATCH_SIZE = OUR_MINIBATCH;
    static constexpr Index EPISODE_STEP_LIMIT = Pendulum::EPISODE_STEP_LIMIT;
    static constexpr bool NORMALIZE_OBSERVATIONS = true;

    struct OPTIMIZER_PARAMETERS : rlt::nn::optimizers::adam::DEFAULT_PARAMETERS_TENSORFLOW<Floats> {
        static constexpr float ALPHA = OUR_LR;
    };

    struct PPO_PARAMETERS : ppo::DefaultParameters<Floats, Index, BATCH_SIZE> {
        static constexpr Index N_EPOCHS = OUR_EPOCHS;
        static constexpr float GAMMA = OUR_GAMMA;
        static constexpr float LAMBDA = OUR_GAE_LAMBDA;
        static constexpr float EPSILON_CLIP = OUR_CLIP;
        static constexpr float INITIAL_ACTION_STD = OUR_SPREAD;
        static constexpr float ACTION_ENTROPY_COEFFICIENT = 0;
    };
};

using Training = ppo::loop::core::Config<Floats, Index, Random, Pendulum, Settings>;
using State = Training::State<Training>;

float greedy_return(Device& device, State& state) {
    using Episodes = evaluation::Specification<Floats, Index, Pendulum, OUR_EPISODES, Pendulum::EPISODE_STEP_LIMIT>;
    using Actor = Training::NN::ACTOR_TYPE::CHANGE_BATCH_SIZE<Index, OUR_EPISODES>;
    using Acting = Actor::CHANGE_CAPABILITY<rlt::nn::capability::Forward<>>;
    Acting actor;
    rlt::malloc(device, actor);
    rlt::copy(device, device, state.ppo.actor, actor);
    evaluation::Result<Episodes> result;
    rlt::rl::environments::DummyUI no_display;
    rlt::evaluate(device, state.envs[0], no_display, actor, result, state.rng, rlt::Mode<rlt::mode::Evaluation<>>{});
    rlt::free(device, actor);
    return result.returns_mean;
}

int main(int, char** arguments) {
    std::cout.setstate(std::ios::failbit);  // RLtools prints its statistics there
    Device device;
    rlt::init(device);
    const int first_seed = std::atoi(arguments[1]), runs = std::atoi(arguments[2]);
    for (int seed = first_seed; seed < first_seed + runs; seed++) {
        auto state = std::make_unique<State>();
        rlt::malloc(device, *state);
        rlt::init(device, *state, seed);

        long steps = 0;
        auto began = std::chrono::steady_clock::now();
        for (; steps < OUR_STEPS; steps += OUR_STEPS_PER_UPDATE) {
            rlt::step(device, *state);
        }
        std::chrono::duration<double> took = std::chrono::steady_clock::now() - began;

        std::printf("%ld %f %f\n", steps, took.count(), greedy_return(device, *state));
        rlt::free(device, *state);
    }
}
