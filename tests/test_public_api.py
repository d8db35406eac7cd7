import cpe
import cpe.studies


def test_every_public_name_can_be_reached():
    for module in (cpe, cpe.analysis, cpe.learners, cpe.data, cpe.studies):
        assert all(getattr(module, name) is not None for name in module.__all__)
        assert set(module.__all__) <= set(dir(module))
