schema: ../../schema.graphql
documents: src/*.tsx
generates:
  src/generated/:
    preset: client
    presetConfig:
      fragmentMasking: false
    config:
      enumsAsTypes: true
      useTypeImports: true
      strictScalars: true
      scalars: { JSON: unknown, DateTime: string, Duration: string }
