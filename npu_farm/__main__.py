"""The `farm` command, which is also `python -m npu_farm`."""

from npu_farm.packages import claim_names


def main() -> None:
    claim_names()
    from farm import cli

    cli.main()


if __name__ == "__main__":
    main()
