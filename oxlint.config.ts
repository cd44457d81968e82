import { defineConfig, type OxlintOverride } from 'oxlint';

// Imports point down this list and never up.
const layers = [
  'cli',
  'operations',
  'metrics',
  'grpc',
  'autoscaler',
  'disruption',
  'nodes',
  'fleet',
  'kubernetes',
  'scheduling',
  'hetzner',
  'userdata',
  'config',
  'pools',
  'time',
];

const forbidImports = (layer: string, forbidden: string[]): OxlintOverride => ({
  files: [`src/${layer}/**`],
  rules: {
    'no-restricted-imports': [
      'error',
      {
        patterns: [
          {
            regex: `^(\\.\\./)+(${forbidden.join('|')})/`,
            message: 'See the order of directories in docs/design/architecture.md.',
          },
        ],
      },
    ],
  },
});

const enableRules = (names: string): Record<string, 'error'> =>
  Object.fromEntries(names.split(/\s+/).map((name) => [`typescript/${name}`, 'error']));

export default defineConfig({
  plugins: ['typescript', 'oxc'],
  options: { typeAware: true, reportUnusedDisableDirectives: 'error' },
  categories: { correctness: 'error' },
  ignorePatterns: ['dist', '.tools', 'src/grpc/generated'],
  rules: {
    ...enableRules('ban-ts-comment no-explicit-any no-require-imports'),
    'no-empty': 'error',
    'no-case-declarations': 'error',
    'no-fallthrough': 'error',
    'no-var': 'error',
    'prefer-const': 'error',
  },
  overrides: [
    {
      files: ['src/**'],
      rules: {
        ...enableRules(`no-deprecated no-dynamic-delete no-empty-object-type no-invalid-void-type
          no-misused-promises no-non-null-assertion no-unnecessary-condition
          no-unnecessary-template-expression no-unnecessary-type-assertion
          no-unnecessary-type-conversion no-unsafe-argument no-unsafe-assignment no-unsafe-call
          no-unsafe-member-access no-unsafe-return only-throw-error prefer-promise-reject-errors
          require-await restrict-plus-operands use-unknown-in-catch-callback-variable`),
        'typescript/return-await': ['error', 'error-handling-correctness-only'],
        'typescript/explicit-function-return-type': ['error', { allowExpressions: true }],
      },
    },
    {
      // Tests carry no type annotations, so the rules that need types would guess.
      files: ['test/**', 'bench/**', 'examples/**'],
      rules: {
        'typescript/await-thenable': 'off',
        'typescript/no-useless-default-assignment': 'off',
        'typescript/no-base-to-string': 'off',
        'typescript/no-misused-spread': 'off',
        'typescript/require-array-sort-compare': 'off',
        'typescript/restrict-template-expressions': 'off',
        'typescript/unbound-method': 'off',
      },
    },
    ...layers
      .slice(1)
      .map((layer, index) => forbidImports(layer, [...layers.slice(0, index + 1), 'simulator'])),
    // The simulator shares no code with the client, so that one cannot hide the other's mistake.
    forbidImports('simulator', layers.slice(0, -1)),
  ],
});
