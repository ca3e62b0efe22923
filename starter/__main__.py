"""Rebuilds both starter models: `python -m starter`. Run again, it resumes."""

import torch

from starter import card
from starter.calibration import calibrated_encoder, calibrated_first_stage
from starter.data.rows import all_rows
from starter.encoder.export import encoder_arrays
from starter.encoder.outputs import exit_logits
from starter.encoder.training import trained_encoder
from starter.first_stage.targets import first_stage_rows, targets_for
from starter.first_stage.training import trained_first_stage
from starter.validation import validated
from upstander.scoring.bundles.bundle import CARD, CARDS, FOLDER, Bundle
from upstander.terminal import out


def main() -> None:
    """
    1. Fine-tune the encoder.
    2. Fit the first stage to the labels and to the encoder's outputs.
    3. Calibrate both on half of the held-out rows, and measure them on the other half.
    """
    torch.set_num_threads(1)  # more threads add in another order, and give another model
    arrays, rows = encoder_arrays(trained_encoder()), all_rows()

    training = first_stage_rows(rows[~rows.held_out])
    targets = targets_for(training, lambda asked: exit_logits(card.ENCODER, arrays, asked)[:, -1])
    first = trained_first_stage(training, targets)

    calibration, validation = rows[rows.held_out][::2], rows[rows.held_out][1::2]
    first = calibrated_first_stage(first, calibration)
    encoder = calibrated_encoder(card.ENCODER, arrays, calibration)
    fast = validated(card.as_fast_starter(first), validation.query("language == 'en'"))
    starter = validated(card.as_starter(first, encoder, arrays), validation)
    save(starter, fast)


def save(starter: Bundle, fast: Bundle) -> None:
    """The two share the first stage's file."""
    starter.save(FOLDER)
    (FOLDER / CARDS["starter-fast"]).write_bytes(fast.to_files()[CARD])
    out.print(f"Wrote starter {starter.version} and starter-fast {fast.version} to {FOLDER}.")


if __name__ == "__main__":
    main()
