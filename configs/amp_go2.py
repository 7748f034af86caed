"""The Unitree Go2 follows a joystick in the style of a clip, with no clock and no gait rewards.

Name the clip with --config.task.clips.style.file=FILE.
"""

from jaxrl_loco import (
    AMP,
    Config,
    Layout,
    Networks,
    ObservationGroup,
    ObservationTerm,
    Physics,
    Reward,
    StyledJoystick,
    go2,
    override,
    scale_recipe,
)
from jaxrl_loco.tasks import observations, rewards

STEPS = 2_000_000
STYLE = (
    observations.joint_offsets,
    observations.joint_vel,
    observations.foot_height,
    observations.base_height,
    observations.gravity,
)


def get_config(layout: Layout) -> Config:
    task = StyledJoystick(
        gait_assist=0.0,
        clip_share=0.6,
        rewards={
            "track_speed": Reward(rewards.track_speed, 3.0),
            # Standing is in style too, so it must be clearly worse than a slow walk.
            "track_speed_closely": Reward(rewards.track_speed, 2.0, {"width": 0.2}),
            "track_mean_speed": Reward(rewards.track_mean_speed, 1.5, {"width": 0.15}),
            "track_mean_turn": Reward(rewards.track_mean_turn, 1.0, {"width": 0.15}),
            "track_turn": Reward(rewards.track_turn, 1.5),
            # These two have a slope at rest, where stepping in place and not starting are safest.
            "progress": Reward(rewards.progress, 2.0),
            "stand_still": Reward(rewards.stand_still, -1.0),
            "action_rate": Reward(rewards.action_rate, -0.02),
            "torque": Reward(rewards.torque, -1e-4),
        },
    )
    recipe = Config(
        robot=go2(),
        task=task,
        total_steps=STEPS,
        physics=Physics(friction_cone="pyramidal", warm_start=False),
        networks=Networks(
            actor_sizes=(128, 64), critic_inputs=("sensors", "privileged"), initial_std=0.6
        ),
        algorithm=AMP(
            soap=True,
            learning_rate=1.5e-3,
            gamma=0.97,
            lam=0.88,
            rollout_steps=16,
            epochs=3,
            style_weight=0.15,
        ),
    )
    style = {function.__name__: ObservationTerm(function) for function in STYLE}
    changes = {
        "task.observations.sensors.terms.clock": None,
        "task.observations.sensors.history": 2,
        "task.observations.style": ObservationGroup(style, privileged=True),
    }
    return scale_recipe(override(recipe, changes), layout)
