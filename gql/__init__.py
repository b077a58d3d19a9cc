"""The interfaces: GraphQL, the pages and the command line. They only translate for the engine."""
