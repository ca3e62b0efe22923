"""Copies each library's trees into the plain arrays that `scoring.bundles.trees` walks."""

import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import logit

from upstander.scoring.bundles.bundle import Trees
from upstander.scoring.bundles.trees import LEAF, Sum
from upstander.trainer.models.interface import TrainingSet


@dataclass(frozen=True)
class Tree:
    """A tree, with an entry for each node, children after parents. A leaf's `left` is negative."""

    inputs: NDArray[Any]
    thresholds: NDArray[np.float64]  # go left at or below this
    left: NDArray[Any]
    right: NDArray[Any]
    zero_goes_left: NDArray[np.bool_]
    values: NDArray[Any]  # nodes x outputs


def averaged_trees(estimator: Any) -> list[Tree]:
    """The trees of scikit-learn's decision tree, random forest and bagging."""
    members = getattr(estimator, "estimators_", [estimator])
    count = len(estimator.classes_)
    trees = []
    for place, member in enumerate(members):
        shares = np.zeros((member.tree_.node_count, count))
        shares[:, member.classes_.astype(int)] = member.tree_.value[:, 0] / len(members)
        tree = _sklearn_tree(member, shares if count > 2 else shares[:, 1:])
        if inputs_of_members := getattr(estimator, "estimators_features_", None):
            tree = replace(tree, inputs=inputs_of_members[place][tree.inputs.clip(0)])
        trees.append(tree)
    return trees


def adaboost_trees(estimator: Any) -> list[Tree]:
    count = len(estimator.classes_)
    vote_weights = estimator.estimator_weights_ / estimator.estimator_weights_.sum()
    trees = []
    for member, weight in zip(estimator.estimators_, vote_weights, strict=False):
        chosen = member.tree_.value[:, 0].argmax(axis=1, keepdims=True) == np.arange(count)
        votes = weight * np.where(chosen, 1, -1 / (count - 1))
        trees.append(_sklearn_tree(member, votes / (count - 1) if count > 2 else np.diff(votes)))
    return trees


def xgboost_trees(estimator: Any) -> list[Tree]:
    learner = json.loads(estimator.get_booster().save_raw("json"))["learner"]
    model = learner["gradient_booster"]["model"]
    start = np.ravel(json.loads(learner["learner_model_param"]["base_score"]))
    outputs = estimator.n_classes_ if estimator.n_classes_ > 2 else 1
    trees = [_constant(np.broadcast_to(start, outputs) if outputs > 1 else logit(start))]
    for tree, output in zip(model["trees"], model["tree_info"], strict=True):
        numbers = np.array(tree["split_conditions"], np.float32)  # a leaf's is its value
        trees.append(
            Tree(
                np.array(tree["split_indices"]),
                np.nextafter(numbers, np.float32(-np.inf)).astype(np.float64),
                np.array(tree["left_children"]),
                np.array(tree["right_children"]),
                np.array(tree["default_left"], bool),  # to XGBoost, a sparse zero is missing
                np.outer(numbers, np.arange(outputs) == output),
            )
        )
    return trees


def lightgbm_trees(estimator: Any) -> list[Tree]:
    model = estimator.booster_.dump_model()
    outputs = model["num_tree_per_iteration"]
    trees = []
    for place, tree in enumerate(model["tree_info"]):
        nodes, left = [tree["tree_structure"]], []
        for node in nodes:  # grows as it is read, breadth first
            left.append(len(nodes) if "left_child" in node else LEAF)
            nodes += [node[side] for side in ("left_child", "right_child") if side in node]
        inputs, thresholds, values = (
            np.array([node.get(key, 0) for node in nodes])
            for key in ("split_feature", "threshold", "leaf_value")
        )
        values = np.outer(values, np.arange(outputs) == place % outputs)
        trees.append(
            Tree(inputs, thresholds, np.array(left), np.add(left, 1), thresholds >= 0, values)
        )
    return trees


def as_head(ensembles: list[list[Tree]], training_set: TrainingSet, *, averaged: bool) -> Trees:
    """Join the ensembles, one for each output or one for all, into a bundle's arrays.

    Their leaves sum to logits or, if `averaged`, to probabilities.
    """
    roots: list[int] = []
    nodes, thresholds, values = [], [], []
    start = 0
    for place, ensemble in enumerate(ensembles):
        for tree in ensemble:
            zero = np.where(tree.zero_goes_left, tree.left, tree.right)
            inputs = np.where(tree.left < 0, LEAF, tree.inputs)
            nodes.append(np.column_stack([inputs, *np.add([tree.left, tree.right, zero], start)]))
            thresholds.append(np.where(tree.left < 0, 0, tree.thresholds))
            values.append(
                np.pad(tree.values[tree.left < 0], [(0, 0), (place, len(ensembles) - 1 - place)])
            )
            roots.append(start)
            start += len(inputs)
    table = np.vstack(nodes).astype(np.int32)
    leaves, leaf_rows = np.unique(np.vstack(values, dtype=np.float32), axis=0, return_inverse=True)
    table[table[:, 0] == LEAF, 1] = leaf_rows.ravel()
    probabilities = Sum.SHARES if training_set.output == "softmax" else Sum.CHANCE_OF_EACH
    arrays: dict[str, NDArray[Any]] = {
        "trees.roots": np.array(roots, np.int32),
        "trees.nodes": table,
        "trees.thresholds": np.hstack(thresholds, dtype=np.float64),
        "trees.leaves": leaves,
        "trees.sum": np.array([probabilities if averaged else Sum.LOGITS], np.int32),
    }
    return Trees(arrays, _evidence_weights(training_set), training_set.output)


def _sklearn_tree(member: Any, values: NDArray[Any]) -> Tree:
    tree = member.tree_
    children = tree.children_left, tree.children_right
    return Tree(tree.feature, tree.threshold, *children, tree.threshold >= 0, values)


def _constant(values: ArrayLike) -> Tree:
    leaf = np.array([LEAF])
    return Tree(leaf, np.zeros(1), leaf, leaf, np.zeros(1, bool), np.atleast_2d(values))


def _evidence_weights(training_set: TrainingSet) -> NDArray[np.float64]:
    """For each input and class: its mean in the class less its harmless mean, normalised."""
    harmless = np.ravel(training_set.matrix[~training_set.truth.any(axis=1)].mean(axis=0))[:, None]
    means = np.column_stack(
        [np.ravel(training_set.matrix[rows].mean(axis=0)) for rows in training_set.truth.T]
    )
    return np.asarray((means - harmless) / np.sqrt(np.abs(means) + np.abs(harmless) + 1e-6))
