// Reads a JSON list of documents on stdin. Prints, for each, null if graphql-js finds it broken or other servers would
// cut it differently, else its operations and the top-level fields of its mutations.
import { readFileSync } from "node:fs";
import * as graphql from "graphql";

const schema = graphql.buildSchema("type Query { unused: Int }");
// The rules that need no knowledge of the server's schema to tell what a document would run.
const rules = [
  graphql.ExecutableDefinitionsRule,
  graphql.KnownFragmentNamesRule,
  graphql.UniqueFragmentNamesRule,
  graphql.NoFragmentCyclesRule,
];

function isDisputed(text, document) {
  for (let token = document.loc.startToken; token; token = token.next) {
    const { kind, start, end } = token;
    if (kind === graphql.TokenKind.COMMENT && /^\r(?!\n)/.test(text.slice(end))) return true;
    if (kind === graphql.TokenKind.BLOCK_STRING && /""""|\\\\"""/.test(text.slice(start + 3, end + 1))) return true;
  }
  return false;
}

function judge(text) {
  let document;
  try {
    document = graphql.parse(text);
  } catch (error) {
    if (error instanceof graphql.GraphQLError) return null;
    throw error;
  }
  if (isDisputed(text, document)) return null;
  const ofKind = (kind) => document.definitions.filter((each) => each.kind === kind);
  const operations = ofKind(graphql.Kind.OPERATION_DEFINITION);
  if (operations.length === 0 || graphql.validate(schema, document, rules).length > 0) return null;

  const fragments = new Map(ofKind(graphql.Kind.FRAGMENT_DEFINITION).map((each) => [each.name.value, each]));
  const topFields = (node) =>
    node.selectionSet.selections.flatMap((each) => {
      if (each.kind === graphql.Kind.FIELD) return [each.name.value];
      return topFields(each.kind === graphql.Kind.FRAGMENT_SPREAD ? fragments.get(each.name.value) : each);
    });
  const distinct = (names) => [...new Set(names)].sort();
  return {
    operations: distinct(operations.map((each) => `${each.operation} ${each.name?.value ?? ""}`.trim())),
    mutations: distinct(operations.filter((each) => each.operation === "mutation").flatMap(topFields)),
  };
}

console.log(JSON.stringify(JSON.parse(readFileSync(0, "utf8")).map(judge)));
