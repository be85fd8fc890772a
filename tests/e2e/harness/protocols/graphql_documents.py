"""Makes up GraphQL documents that use the whole grammar, and damages some."""

import random

FIELDS = ["addComment", "addStar", "addComment", "deleteRepository", "__typename", "on", "query", "fragment", "true"]
GAPS = [" ", " ", " ", ",", "\n", "\r\n", "\t", "\ufeff", " # } mutation { x \"\n", '#"""\r\n']
SCALARS = [
    *["0", "-12", "1.5", "2e10", "-0.1E-3", "true", "null", "RED", '""', '"a } # b"', r'"\" } \\"', '"é😀"'],
    *[r'"\u00e9\n"', r'"\ud83d\ude00"', r'"\u{1F600}"', '""""""', '"""\n } " "" # \n"""', r'"""\""" } \\ """'],
]
DAMAGE = [
    *'{}()[]"#\\$@:!=&|.-01eux \n\r?é',
    *['"""', "...", " on ", r"\u", r"\ud800", r"\u{110000}", " ...F0 ", " type T { a: Int } ", " mutation "],
]


class Documents(random.Random):
    def document(self):
        fragments = [f"F{number}" for number in range(self.randrange(4))]
        definitions = [self._operation(fragments) for _ in range(self.choice([1, 1, 2, 3]))]
        for position, name in enumerate(fragments):
            body = self._selections(fragments[position + 1:], 2)
            definitions.append(["fragment", name, "on", "Mutation", *self._directives(), *body])
        self.shuffle(definitions)
        return "".join(self._gap(token) + token for definition in definitions for token in definition)

    def damaged(self):
        text = self.document()
        for _ in range(self.choice([1, 1, 2])):
            at = self.randrange(len(text))
            text = text[:at] + self.choice(["", self.choice(DAMAGE)]) + text[at + self.choice([0, 1, 1, 5]):]
        return text

    def _gap(self, token):
        return "" if token in "{}():[]!=@" and self.random() < 0.5 else self.choice(GAPS)

    def _some(self, make, least, most):
        return [token for _ in range(self.randint(least, most)) for token in make()]

    def _maybe(self, make, chance=0.3):
        return make() if self.random() < chance else []

    def _operation(self, fragments):
        keyword = self.choices(["", "query", "mutation", "subscription"], [2, 3, 10, 1])[0]
        name = self._maybe(lambda: [self.choice(["A", "B", "mutation", "on"])], 0.6)
        variables = self._maybe(lambda: ["(", *self._some(self._variable, 1, 2), ")"])
        head = [*self._maybe(lambda: ['"about"'], 0.05), keyword, *name, *variables, *self._directives()]
        return (head if keyword else []) + self._selections(fragments, 2)

    def _variable(self):
        kind = self.choice([["Int"], ["ID", "!"], ["[", "[", "T", "!", "]", "]", "!"]])
        return ["$", "v", ":", *kind, *self._maybe(lambda: ["=", *self._value(1, constant=True)])]

    def _selections(self, fragments, depth):
        return ["{", *self._some(lambda: self._selection(fragments, depth), 1, 2), "}"]

    def _selection(self, fragments, depth):
        roll = self.random()
        if roll < 0.25 and fragments:
            return ["...", self.choice(fragments), *self._directives()]
        if roll < 0.4 and depth:
            condition = self._maybe(lambda: ["on", "Mutation"], 0.5)
            return ["...", *condition, *self._directives(), *self._selections(fragments, depth - 1)]
        alias = self._maybe(lambda: [self.choice(FIELDS), ":"])
        below = self._maybe(lambda: self._selections(fragments, depth - 1), 0.4 if depth else 0)
        return [*alias, self.choice(FIELDS), *self._maybe(self._arguments), *self._directives(), *below]

    def _directives(self):
        return self._maybe(lambda: ["@", "skip", *self._maybe(self._arguments, 0.6)], 0.15)

    def _arguments(self):
        return ["(", *self._some(lambda: [self.choice(FIELDS), ":", *self._value(2)], 1, 2), ")"]

    def _value(self, depth, constant=False):
        roll = self.random()
        if roll < 0.15 and depth:
            return ["[", *self._some(lambda: self._value(depth - 1, constant), 0, 2), "]"]
        if roll < 0.3 and depth:
            return ["{", *self._some(lambda: [self.choice(FIELDS), ":", *self._value(depth - 1, constant)], 0, 2), "}"]
        return ["$", "v"] if roll < 0.4 and not constant else [self.choice(SCALARS)]
