import pytest

from mailmargin.support.errors import MailmarginError
from mailmargin.svm.compute.devices import check_device


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    """Runs a test on each device."""
    try:
        check_device(request.param)
    except MailmarginError as error:
        pytest.skip(str(error))
    return request.param
