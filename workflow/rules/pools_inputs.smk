POOLS = PROJECT.pools
SELECTION_TABLES += [
    f"results/pools/{name}/{table}.tsv"
    for name, pool in POOLS.items()
    for table in ["genes", "genes_by_cohort", *(f"differential/{test}" for test in pool.tests)]
]


wildcard_constraints:
    pool=build_name_pattern(POOLS),
    pool_test=build_name_pattern({name for pool in POOLS.values() for name in pool.tests}),


def get_pool_setting(key):
    return lambda wildcards: getattr(POOLS[wildcards.pool], key)


def expand_for_members(path):
    return lambda wildcards: expand(path, cohort=POOLS[wildcards.pool].cohorts)


def list_pool_results(wildcards):
    return [
        path for path in SELECTION_TABLES if path.startswith(f"results/pools/{wildcards.pool}/")
    ]
