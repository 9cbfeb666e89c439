"""partree and its peers, each set to grow one unpruned tree from a table in memory.

`prepare` does what is not timed, and returns the fit. A fit returns a function that predicts.
"""

import re
from dataclasses import dataclass

import partree


def flag_name(program):
    """As --programs spells it: xgboost-hist for XGBoost hist."""
    return re.sub(r"\W+", "-", program.lower())


def among(programs, chosen):
    """The names of the programs that --programs chose. None chooses all."""
    return [name for name in programs if chosen is None or flag_name(name) in chosen]


@dataclass(frozen=True)
class Partree:
    algorithm: str
    criterion: str = "gini"
    threads: int = 1

    def suits(self, workload):
        return self.algorithm == "auto" or not workload.train.is_regression

    def prepare(self, table, depth, comm=None):
        columns = {**table.columns, "class": table.labels}
        options = {"algorithm": self.algorithm, "criterion": self.criterion, "prune": "none"}
        if table.is_regression:  # with as few rows a leaf as the peers allow
            options |= {"criterion": "squared-error", "min_samples_leaf": 1}

        def fit():
            model = partree.train(
                columns,
                "class",
                comm=comm,
                threads=self.threads,
                max_depth=depth,
                categorical=table.categorical,
                **options,
            )
            return lambda test: model.predict(test.columns)

        return fit


@dataclass(frozen=True)
class ScikitLearn:
    criterion: str = "gini"

    def suits(self, workload):
        return True

    def prepare(self, table, depth):
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        matrix = table.matrix()

        def fit():
            tree = DecisionTreeClassifier(criterion=self.criterion, max_depth=depth, random_state=0)
            if table.is_regression:
                tree = DecisionTreeRegressor(max_depth=depth, random_state=0)
            tree.fit(matrix, table.labels)
            return lambda test: tree.predict(test.matrix())

        return fit


class _OneRegressionTree:
    """A booster's one squared-error tree on 0/1 labels makes the same splits as Gini."""

    def suits(self, workload):
        table = workload.train
        return (table.is_regression or table.labels.max() == 1) and workload.depth is not None

    @staticmethod
    def predictions(means, table):
        return means if table.is_regression else means > 0.5


@dataclass(frozen=True)
class XGBoost(_OneRegressionTree):
    method: str
    threads: int = 1

    def prepare(self, table, depth):
        import xgboost

        matrix = table.matrix()
        settings = {"tree_method": self.method, "max_depth": depth, "nthread": self.threads}
        settings |= {"eta": 1, "reg_lambda": 0, "min_child_weight": 0, "base_score": 0.5}
        shape = {"nthread": self.threads}
        if self.method == "hist" and table.categorical:  # the exact method has no categories
            kinds = ["c" if name in table.categorical else "q" for name in table.columns]
            shape |= {"feature_types": kinds, "enable_categorical": True}
        container = xgboost.QuantileDMatrix if self.method == "hist" else xgboost.DMatrix

        def fit():
            booster = xgboost.train(settings, container(matrix, table.labels, **shape), 1)
            return lambda test: self.predictions(
                booster.predict(xgboost.DMatrix(test.matrix(), **shape)), test
            )

        return fit


@dataclass(frozen=True)
class LightGBM(_OneRegressionTree):
    threads: int = 1

    def prepare(self, table, depth):
        import lightgbm

        matrix = table.matrix()
        settings = {"objective": "regression", "max_depth": depth, "num_leaves": 4096}
        settings |= {"min_data_in_leaf": 1, "learning_rate": 1, "num_threads": self.threads}
        settings |= {"verbose": -1}
        coded = [place for place, name in enumerate(table.columns) if name in table.categorical]

        def fit():
            data = lightgbm.Dataset(
                matrix, table.labels, categorical_feature=coded, params=settings
            )
            booster = lightgbm.train(settings, data, 1)
            return lambda test: self.predictions(
                booster.predict(test.matrix(), num_threads=self.threads), test
            )

        return fit
